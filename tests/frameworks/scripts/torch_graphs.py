"""usage: torch_graphs.py [steps|trees]

Captures CUDA graphs in several ways, each in a step CASE_capture, and then replays them in steps
CASE_replay. Prints PyTorch's own figures, which know nothing of a replay.

With `steps` it marks no step, and replays a graph that holds an optimizer's step five times. With
`trees` it trains through the graph trees of torch.compile, which own their outputs themselves.
"""

import contextlib
import gc
import sys

import counters
import torch
from torch import nn

MIB = 1 << 20


@contextlib.contextmanager
def step(phase):
    torch.cuda.reset_peak_memory_stats()
    with counters.step(phase):
        yield
    peaks = {"cuda0.allocated": torch.cuda.max_memory_allocated()}
    counters.report(phase, peaks, {"cuda0.allocated": torch.cuda.memory_allocated()})


def with_scratch(inputs, *sizes_mib):
    scratch = [torch.empty(size * MIB, dtype=torch.uint8, device="cuda") for size in sizes_mib]
    return inputs + len(scratch)


def model_and_batch():
    layers = [layer for _ in range(4) for layer in (nn.Linear(256, 256), nn.GELU())]
    return nn.Sequential(*layers).cuda(), torch.zeros(16384, 256, device="cuda")


def one_graph():
    inputs, graph = torch.zeros(4 * MIB, dtype=torch.uint8, device="cuda"), torch.cuda.CUDAGraph()
    with step("one_capture"), torch.cuda.graph(graph):
        outputs = with_scratch(inputs, 512, 256)
    for _ in range(2):
        with step("one_replay"):
            graph.replay()
    del outputs


def shared_pool():
    inputs = torch.zeros(4 * MIB, dtype=torch.uint8, device="cuda")
    first, second = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with step("shared_capture"):
        with torch.cuda.graph(first):
            middle = with_scratch(inputs, 300)
        with torch.cuda.graph(second, pool=first.pool()):
            outputs = with_scratch(middle, 100, 120)
    with step("shared_replay"):
        first.replay()
        second.replay()
    del outputs


def warm_up(work):
    """On a side stream, as a capture needs. That takes the libraries' workspaces too."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.synchronize()
    return stream


def graphed_callable():
    model, batch = model_and_batch()
    with step("callable_capture"):
        graphed = torch.cuda.make_graphed_callables(model, (batch,), num_warmup_iters=1)
    for _ in range(2):
        with step("callable_replay"):
            graphed(batch).sum().backward()
            model.zero_grad()


def capture_training(marked):
    model, batch = model_and_batch()
    optimizer, graph = torch.optim.Adam(model.parameters(), capturable=True), torch.cuda.CUDAGraph()

    def train():
        model(batch).sum().backward()
        optimizer.step()

    stream = warm_up(train)
    optimizer.zero_grad()
    with marked, torch.cuda.graph(graph, stream=stream):
        train()
    return graph, (model, batch, optimizer)


def whole_step():
    graph, _kept = capture_training(step("training_capture"))
    with step("training_replay"):
        graph.replay()


def automatic_steps():
    graph, (_model, batch, _optimizer) = capture_training(contextlib.nullcontext())
    without_a_step = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(without_a_step):
        batch.mul_(2)
    for _ in range(5):
        without_a_step.replay()
        graph.replay()


def graph_trees():
    model, batch = model_and_batch()
    optimizer = torch.optim.SGD(model.parameters())
    compiled = torch.compile(model, backend="cudagraphs")
    for _ in range(6):
        torch.compiler.cudagraph_mark_step_begin()
        compiled(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


if sys.argv[1:] == ["steps"]:
    automatic_steps()
elif sys.argv[1:] == ["trees"]:
    graph_trees()
else:
    for case in (one_graph, shared_pool, whole_step, graphed_callable):
        case()
        gc.collect()
