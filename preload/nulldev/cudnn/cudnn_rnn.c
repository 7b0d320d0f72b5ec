/* RNNs and their dropout. twins/recurrent.py knows the layout of the weights, and of the seed. */
#include <limits.h>
#include <string.h>

#include "nulldev/core/graphs.h"
#include "nulldev/core/marks.h"
#include "nulldev/core/operations.h"
#include "nulldev/cudnn/cudnn.h"

enum {
    MODE_LSTM = 2,
    MODE_GRU = 3,
    DOUBLE_BIAS = 2,
    LINEAR_INPUT = 0,
    TRAINING = 1,
    TYPE_FLOAT = 0,
    TYPE_DOUBLE = 1,
};

/* The dropout state in device memory is a seed. Each training pass uses it, copies it to the start
 * of its reserve space for the backward pass, and moves it on. */
struct dropout {
    uint64_t *seed;
};

struct rnn {
    int type;
    size_t gates, directions, layers;
    size_t input, hidden, output; /* the output is narrower if there is a projection */
    uint64_t *seed;
};

struct sequences {
    size_t tokens;
};

DESCRIPTOR(Dropout, struct dropout)
DESCRIPTOR(RNN, struct rnn)
DESCRIPTOR(RNNData, struct sequences)

int cudnnDropoutGetStatesSize(void *handle, size_t *size)
{
    *size = sizeof(uint64_t);
    return CUDNN_STATUS_SUCCESS;
}

int cudnnRestoreDropoutDescriptor(struct dropout *dropout, void *handle, float probability,
                                  void *states, size_t size, uint64_t seed)
{
    if (states && size < sizeof seed)
        return CUDNN_STATUS_BAD_PARAM;
    dropout->seed = states;
    return CUDNN_STATUS_SUCCESS;
}

int cudnnSetDropoutDescriptor(struct dropout *dropout, void *handle, float probability,
                              void *states, size_t size, uint64_t seed)
{
    int status = cudnnRestoreDropoutDescriptor(dropout, handle, probability, states, size, seed);
    if (status == CUDNN_STATUS_SUCCESS && states) {
        *dropout->seed = seed;
        null_mark(states, size, NULL);
    }
    return status;
}

int cudnnSetRNNDescriptor_v8(struct rnn *rnn, int algorithm, int mode, int bias_mode,
                             int is_bidirectional, int input_mode, int type, int precision,
                             int math_type, int input, int hidden, int projection, int layers,
                             const struct dropout *dropout, uint32_t flags)
{
    if (input < 1 || hidden < 1 || layers < 1 || projection < 0 || projection > hidden)
        return CUDNN_STATUS_BAD_PARAM;
    if (bias_mode != DOUBLE_BIAS || input_mode != LINEAR_INPUT)
        return REFUSE("cudnnSetRNNDescriptor_v8 for this bias or input mode");
    *rnn = (struct rnn){
        .type = type,
        .gates = mode == MODE_LSTM  ? 4
                 : mode == MODE_GRU ? 3
                                    : 1,
        .directions = is_bidirectional ? 2 : 1,
        .layers = (size_t)layers,
        .input = (size_t)input,
        .hidden = (size_t)hidden,
        .output = (size_t)(mode == MODE_LSTM && projection ? projection : hidden),
        .seed = dropout ? dropout->seed : NULL,
    };
    return CUDNN_STATUS_SUCCESS;
}

int cudnnSetRNNDataDescriptor(struct sequences *sequences, int type, int layout, int longest,
                              int batch, int width, const int *lengths, void *padding)
{
    sequences->tokens = 0;
    for (int i = 0; i < batch; i++)
        sequences->tokens += (size_t)lengths[i];
    return CUDNN_STATUS_SUCCESS;
}

static size_t element_size(const struct rnn *rnn)
{
    return rnn->type == TYPE_DOUBLE ? 8 : rnn->type == TYPE_FLOAT ? 4 : 2;
}

/* A pass is one direction of one layer. The weight space has the matrices of every pass, and then
 * their biases. Within a pass, each gate has one of each for the input, then each gate for the
 * hidden state, and the projection's matrix comes last. Offsets count elements. */
static size_t passes(const struct rnn *rnn)
{
    return rnn->layers * rnn->directions;
}

static size_t matrices_per_pass(const struct rnn *rnn)
{
    return 2 * rnn->gates + (rnn->output != rnn->hidden);
}

struct matrix {
    size_t rows, columns;
};

static struct matrix matrix_of(const struct rnn *rnn, size_t pass, size_t index)
{
    if (index >= 2 * rnn->gates)
        return (struct matrix){rnn->output, rnn->hidden};
    size_t input = pass < rnn->directions ? rnn->input : rnn->directions * rnn->output;
    return (struct matrix){rnn->hidden, index < rnn->gates ? input : rnn->output};
}

static size_t elements_before(const struct rnn *rnn, size_t pass, size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < index; i++)
        count += matrix_of(rnn, pass, i).rows * matrix_of(rnn, pass, i).columns;
    return count;
}

/* Passes after the first layer are all of one size. */
static size_t matrix_offset(const struct rnn *rnn, size_t pass, size_t index)
{
    size_t first = pass < rnn->directions ? pass : rnn->directions;
    return first * elements_before(rnn, 0, matrices_per_pass(rnn)) +
           (pass - first) * elements_before(rnn, rnn->directions, matrices_per_pass(rnn)) +
           elements_before(rnn, pass, index);
}

static size_t bias_offset(const struct rnn *rnn, size_t pass, size_t index)
{
    return matrix_offset(rnn, passes(rnn), 0) + (pass * 2 * rnn->gates + index) * rnn->hidden;
}

static size_t weight_bytes(const struct rnn *rnn)
{
    return bias_offset(rnn, passes(rnn), 0) * element_size(rnn);
}

int cudnnGetRNNWeightSpaceSize(void *handle, const struct rnn *rnn, size_t *size)
{
    *size = weight_bytes(rnn);
    return CUDNN_STATUS_SUCCESS;
}

/* A NULL start stands for a weight that the network does not have. */
static void describe(const struct rnn *rnn, char *start, struct matrix matrix,
                     struct tensor *tensor, void **address)
{
    int rows = (int)matrix.rows, columns = (int)matrix.columns;
    if (tensor)
        *tensor = (struct tensor){
            rnn->type, start ? 3 : 0, {1, rows, columns}, {rows * columns, columns, 1}};
    if (address)
        *address = start;
}

int cudnnGetRNNWeightParams(void *handle, const struct rnn *rnn, int pass_number, size_t size,
                            char *space, int number, struct tensor *matrix_tensor,
                            void **matrix_address, struct tensor *bias_tensor, void **bias_address)
{
    size_t pass = (size_t)pass_number, index = (size_t)number;
    struct matrix matrix = matrix_of(rnn, pass, index);
    if (pass >= passes(rnn) || index > 2 * rnn->gates || size < weight_bytes(rnn) ||
        matrix.rows * matrix.columns > INT_MAX)
        return CUDNN_STATUS_BAD_PARAM;
    char *weights = space + matrix_offset(rnn, pass, index) * element_size(rnn);
    char *bias = space + bias_offset(rnn, pass, index) * element_size(rnn);
    describe(rnn, index < matrices_per_pass(rnn) ? weights : NULL, matrix, matrix_tensor,
             matrix_address);
    describe(rnn, index < 2 * rnn->gates ? bias : NULL, (struct matrix){rnn->hidden, 1},
             bias_tensor, bias_address);
    return CUDNN_STATUS_SUCCESS;
}

/* cuDNN does not document the size of its reserve. This is what a backward pass needs of each token
 * and pass, its gates and its state, so that peak memory grows with the sequences. */
int cudnnGetRNNTempSpaceSizes(void *handle, const struct rnn *rnn, int mode,
                              const struct sequences *input, size_t *workspace, size_t *reserve)
{
    size_t kept = input->tokens * passes(rnn) * (rnn->gates + 1) * rnn->hidden;
    if (workspace)
        *workspace = 0;
    if (reserve)
        *reserve = mode == TRAINING ? sizeof *rnn->seed + kept * element_size(rnn) : 0;
    return CUDNN_STATUS_SUCCESS;
}

struct seed_move {
    uint64_t *seed;
    void *reserve;
};

/* The backward pass finds this pass's seed in the reserve, and the next pass gets a new one. */
static void move_seed(const struct seed_move *move)
{
    memcpy(move->reserve, move->seed, sizeof *move->seed);
    ++*move->seed;
}

static void replay_seed_move(void *data)
{
    const struct seed_move *move = data;
    if (!null_replay_has_lost(move->seed, sizeof *move->seed) &&
        !null_replay_has_lost(move->reserve, sizeof *move->seed))
        move_seed(move);
}

int cudnnRNNForward(void *handle, const struct rnn *rnn, int mode, const int *lengths,
                    void *x_layout, void *x, void *y_layout, void *y, void *h_layout, void *hx,
                    void *hy, void *c_layout, void *cx, void *cy, size_t weight_size, void *weights,
                    size_t workspace_size, void *workspace, size_t reserve_size, void *reserve)
{
    if (null_current_operation() && rnn->seed && reserve_size >= sizeof *rnn->seed) {
        struct seed_move move = {rnn->seed, reserve};
        struct null_graph *graph = null_current_capture();
        if (graph) {
            null_graph_add_bytes(graph, replay_seed_move, &move, sizeof move);
        } else if (!null_drops_writes()) {
            move_seed(&move);
            null_mark(reserve, reserve_size, NULL);
        }
    }
    return cudnn_compute("cudnnRNNForward", (void *[]){y, hy, cy}, 3);
}

COMPUTES(cudnnRNNBackwardData_v8, 7, 11, 15)
COMPUTES(cudnnRNNBackwardWeights_v8, 11)
