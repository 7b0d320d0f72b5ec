# mypy: disable-error-code="import-not-found"
"""The same Llama under the Trainer, with `torch_compile=True`."""

import tempfile

import inputs
from transformers import Trainer, TrainingArguments


def main() -> None:
    tuned = inputs.is_tuned(__doc__)
    settings = {"logging_nan_inf_filter": False, "accelerator_config": {"non_blocking": True}}
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=1,
            report_to="none",
            torch_compile=True,
            **(settings if tuned else {}),
        )
        Trainer(inputs.llama(), arguments, train_dataset=inputs.Texts()).train()


if __name__ == "__main__":
    main()
