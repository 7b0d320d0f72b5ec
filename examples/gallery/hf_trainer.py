# mypy: disable-error-code="import-not-found"
"""A Llama under the Hugging Face Trainer, with its default arguments."""

import tempfile

import inputs
from transformers import Trainer, TrainingArguments


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    settings = {"logging_nan_inf_filter": False, "accelerator_config": {"non_blocking": True}}
    settings |= {"tf32": True, "torch_compile": True}
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, num_train_epochs=1, report_to="none", **(settings if tuned else {})
        )
        Trainer(inputs.llama(), arguments, train_dataset=inputs.Texts()).train()


if __name__ == "__main__":
    main()
