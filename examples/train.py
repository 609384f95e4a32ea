"""A small language model, trained on random tokens. The manual's pages record this script."""

import argparse

import torch
from torch import nn
from torch.nn.functional import cross_entropy

VOCABULARY, LENGTH, WIDTH = 8192, 128, 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

samples: list[torch.Tensor] = []


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 1024), nn.GELU(), nn.Linear(1024, WIDTH))
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.embed(tokens)
        hidden = hidden + self.mlp(hidden)
        return self.head(hidden).flatten(0, 1)


def train_on(model: Model, tokens: torch.Tensor, args: argparse.Namespace) -> None:
    logits = model(tokens)
    loss = cross_entropy(logits, tokens.flatten())
    if args.log_confidence:
        probabilities = logits.softmax(-1)
        print(f"confidence {probabilities.max().item():.3f}")
    if args.keep_samples:
        samples.append(logits.detach()[:4])
    (loss / args.accumulate).backward()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=32, help="sequences in one update")
    parser.add_argument("--accumulate", type=int, default=1, help="passes for one update")
    parser.add_argument("--keep-samples", action="store_true", help="plant a leak")
    parser.add_argument("--log-confidence", action="store_true", help="plant a regression")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = Model().to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(8):
        batch = torch.randint(VOCABULARY, (args.batch, LENGTH)).to(DEVICE)
        for tokens in batch.chunk(args.accumulate):
            train_on(model, tokens, args)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
