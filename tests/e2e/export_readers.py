"""usage: export_readers.py perfetto|tensorboard PATH

Reads an export with the viewer's own package, and prints what it holds as JSON. It runs in the
environment of requirements/viewers.txt.
"""

import json
import sys
from pathlib import Path


def read_perfetto(path):
    from google.protobuf import json_format
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    trace = Trace.FromString(path.read_bytes())
    size_bytes = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size_bytes, "a field is not in Perfetto's schema"
    return json_format.MessageToDict(trace, preserving_proto_field_name=True)["packet"]


def read_tensorboard(folder):
    from tensorboard.backend.event_processing import event_accumulator, io_wrapper
    from tensorboard.plugin_util import markdown_to_safe_html

    runs = {}
    for run in io_wrapper.GetLogdirSubdirectories(str(folder)):
        events = event_accumulator.EventAccumulator(run).Reload()
        scalars = {
            tag: [(point.step, point.value, point.wall_time) for point in events.Scalars(tag)]
            for tag in events.Tags()["scalars"]
        }
        html = {
            tag: markdown_to_safe_html(events.Tensors(tag)[0].tensor_proto.string_val[0])
            for tag in events.PluginTagToContent("text")
        }
        runs[str(Path(run).relative_to(folder))] = {"scalars": scalars, "html": html}
    return runs


if __name__ == "__main__":
    read = {"perfetto": read_perfetto, "tensorboard": read_tensorboard}[sys.argv[1]]
    print(json.dumps(read(Path(sys.argv[2]))))
