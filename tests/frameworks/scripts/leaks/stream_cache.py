"""A new CUDA stream for each step strands its freed buffer in PyTorch's cache."""

import torch

model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)


def publish_weights():
    with torch.cuda.stream(torch.cuda.Stream()):
        packed = torch.empty(32 << 20, dtype=torch.uint8, device="cuda")  # culprit
        packed.zero_()


for step in range(28):
    optimizer.zero_grad()
    model(torch.ones(64, 512, device="cuda")).mean().backward()
    publish_weights()
    optimizer.step()
    if step in (0, 14, 27):
        print(
            f"truth: step {step}: reserved {torch.cuda.memory_reserved() >> 20} MiB,"
            f" allocated {torch.cuda.memory_allocated() >> 20} MiB"
        )
