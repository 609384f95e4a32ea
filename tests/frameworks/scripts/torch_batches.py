"""usage: torch_batches.py [CASE...]

Plain loops with evaluations, and the ways to give a model its batch. A batch of N rows makes a
spike of N MiB, by which a test knows its step.
"""

import atexit
import collections
import contextlib
import copy
import io
import json
import pickle
import sys
import traceback
import warnings

import forks
import torch
import torch._dynamo
from torch import nn
from torch.utils.checkpoint import checkpoint

CASES = {}


def case(function):
    CASES[function.__name__] = function


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64))

    def forward(self, x, **others):
        return self.layers(x)


def run(model, rows):
    outputs = model(torch.ones(rows, 64))
    torch.empty(rows << 20, dtype=torch.uint8)
    return outputs.sum()


def train(model, optimizer, *batches):
    model.train()
    for rows in batches:
        run(model, rows).backward()
        optimizer.step()
        optimizer.zero_grad()


def evaluate(model, *batches, mode=torch.no_grad):
    model.eval()
    with mode():
        for rows in batches:
            run(model, rows)


@case
def epochs(model, optimizer):
    evaluate(model, 1)
    train(model, optimizer, 2, 3)
    evaluate(model, 4, 5, mode=torch.inference_mode)
    train(model, optimizer, 6)
    evaluate(model, 7, 8)


@case
def evaluation_with_gradients(model, optimizer):
    train(model, optimizer, 1)
    evaluate(model, 2, 3, mode=contextlib.nullcontext)
    train(model, optimizer, 4)


@case
def evaluation_of_a_compiled_model(model, optimizer):
    model = torch.compile(model, backend="eager")
    train(model, optimizer, 2)
    evaluate(model, 3, 4)
    train(model, optimizer, 5)


@case
def evaluation_of_a_model_compiled_in_place(model, optimizer):
    """This backend traces with torch.fx."""
    model.compile(backend="aot_eager")
    train(model, optimizer, 2)
    evaluate(model, 3, 4)
    train(model, optimizer, 5)


@case
def evaluation_of_two_parts(model, optimizer):
    head = Model()
    for _ in range(2):
        model.train(), head.train()
        run(lambda x: head(model(x)), 1).backward()
        optimizer.step()
        model.eval(), head.eval()
        with torch.no_grad():
            for rows in (2, 3):
                run(lambda x: head(model(x)), rows)


@case
def evaluation_amid_accumulation(model, optimizer):
    train(model, optimizer, 1)
    run(model, 2).backward()
    evaluate(model, 3, 4)
    train(model, optimizer, 5)


@case
def evaluation_that_fails(model, optimizer):
    train(model, optimizer, 1)
    evaluate(model, 2, 3)
    sys.last_value = MemoryError()


@case
def teacher(model, optimizer):
    frozen, average = Model().eval().requires_grad_(False), copy.deepcopy(model).eval()
    for rows in (2, 3, 4):
        run(frozen, rows)
        evaluate(average, 1, 1)
        train(model, optimizer, 1)


@case
def its_own_teacher(model, optimizer):
    for rows in (2, 3, 4):
        loss = run(model.train(), 1)
        evaluate(model, rows)
        loss.backward()
        optimizer.step()


@case
def trained_in_eval_mode(model, optimizer):
    model.eval()
    for rows in (2, 3, 4):
        run(model, rows).backward()
        optimizer.step()
        evaluate(model, 1)


@case
def adversarial_examples(model, optimizer):
    for rows in (2, 3, 4):
        model.eval()(torch.ones(1, 64, requires_grad=True)).sum().backward()
        train(model, optimizer, rows)


@case
def switch_to_eval_mode(model, optimizer):
    train(model, optimizer, 1)
    for rows in (2, 3):
        run(model.eval(), rows).backward()
        optimizer.step()


def print_roles(name, optimizer):
    import truepeak

    torch.empty(1 << 20)
    optimizer.step()
    print(json.dumps({name: truepeak.last_step().roles["host.tensors"]}))


@case
def containers(model, optimizer):
    pair = collections.namedtuple("Pair", ["image", "boxes"])(torch.ones(3, 4), [torch.ones(5)])
    tokens = collections.UserDict(ids=torch.ones(6, 7), count=torch.tensor(1.0), text="a")
    x = torch.ones(2, 64)
    nn.Sequential(nn.Identity())(torch.ones(9))
    model(x, pair=pair, tokens=tokens)
    print_roles("containers", optimizer)


@case
def fed_by_another(model, optimizer):
    head, x = Model(), torch.ones(8, 64)
    optimizer.step()
    loss = nn.MSELoss()(head(model(x)), model(x))
    print_roles("fed_by_another", optimizer)
    del loss


@case
def checkpointed(model, optimizer):
    model.forward = lambda x: checkpoint(model.layers, x.exp(), use_reentrant=True)
    x = torch.ones(8, 64, requires_grad=True)
    model(x).sum().backward()
    optimizer.step()


@case
def swapped_data(model, optimizer):
    other = Model()
    for parameter in other.parameters():
        parameter.data = parameter.data.double()
    other(torch.ones(8, 64, dtype=torch.float64))
    print_roles("swapped_data", optimizer)


@case
def after_fx(model, optimizer):
    torch.fx.symbolic_trace(model)
    train(model, optimizer, 1, 2)


@case
def own_steps(model, optimizer):
    import truepeak

    for rows in (1, 2):
        with truepeak.step("mine"):
            evaluate(Model(), rows)


@case
def what_pytorch_sees(model, optimizer):
    """Prints the same with and without truepeak."""
    x, graphs = torch.ones(2, 64), []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return graph.forward

    def with_a_break(x):
        return torch._dynamo.disable(torch.sin)(model(x)) + model(x)

    model(x)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for compiled in [torch.compile(each, backend=backend) for each in (model, with_a_break)]:
            for _ in range(2):
                compiled(x), model(x), optimizer.step()
        seen = [graphs, dict(torch._dynamo.utils.counters["frames"])]
        entries = torch._dynamo.eval_frame._debug_get_cache_entry_list(Model.forward)
        seen += [[str(entry.guard_manager).count("+-") for entry in entries]]
        if hasattr(torch.jit, "script"):
            seen += [torch.jit.script(model.layers).code, torch.jit.trace(model, x).code]
        seen += [torch.fx.symbolic_trace(model.layers).code]
        seen += [torch.export.export(model, (x,)).graph_module.code]
    try:
        model(torch.ones(3))
    except RuntimeError as error:
        seen += [[frame.name for frame in traceback.extract_tb(error.__traceback__)]]
    torch.save(model, saved := io.BytesIO())
    seen += [len(saved.getvalue()), list(vars(pickle.loads(pickle.dumps(model)))), dir(model)]
    print(json.dumps({"what_pytorch_sees": [*seen, [str(each.message) for each in caught]]}))


@case
def overriding(model, optimizer):
    class Odd(Model):
        __hash__ = buffers = modules = None

        def parameters(self):
            raise AssertionError

    odd = Odd()
    train(odd, torch.optim.SGD(odd.layers.parameters()), 2, 3)
    evaluate(odd, 4)
    odd(torch.ones(1, 64), lazy=nn.UninitializedParameter())


def run_case(name):
    model = Model()
    CASES[name](model, torch.optim.SGD(model.parameters()))
    # A forked case skips them otherwise.
    atexit._run_exitfuncs()


forks.run_each(sys.argv[1:] or CASES, run_case)
