"""Fine-tune on the file that `think-twice corrections` wrote. It needs torch and trl.

Usage: python examples/fine_tune.py corrections.jsonl [MODEL]

The paper's own fine-tuning did not help (74.2 to 73.5), so measure the result with `think-twice eval`.
"""

import sys

import torch
from datasets import load_dataset
from trl import SFTConfig, SFTTrainer

path = sys.argv[1]
model = sys.argv[2] if len(sys.argv) > 2 else "HuggingFaceTB/SmolLM2-135M-Instruct"

settings = SFTConfig(
    "runs/fine-tuned",
    max_steps=3,  # Enough to see it work. Remove this for real training.
    max_length=None,  # The default would cut the reasoning short, and the answer with it.
    per_device_train_batch_size=1,
    bf16=torch.cuda.is_available(),
    logging_steps=1,
)
trainer = SFTTrainer(model, settings, train_dataset=load_dataset("json", data_files=path, split="train"))
trainer.train()
trainer.save_model()
