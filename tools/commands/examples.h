#pragma once

// What `--help` says below the options.
namespace truepeak {

inline constexpr char kExamples[] = R"(
Examples:
  truepeak run -- python train.py         record, then print each step's true peak
  truepeak report truepeak-run            all steps of that run
  truepeak explain truepeak-run           which lines and layers held the peak
  truepeak check truepeak-run --max cuda.used=10GiB
                                          fail if it took more, or more than a baseline
  truepeak watch truepeak-run             a live view, while the job runs
  truepeak doctor -- python train.py      what can and cannot be seen here
  truepeak run --help                     more on one command)";

inline constexpr char kRunExamples[] = R"(
The command follows the options:  truepeak run [OPTIONS] -- CMD...
It keeps its input, output and terminal, and truepeak exits as it did.

Examples:
  truepeak run -- python train.py --epochs 1
  truepeak run -o runs/ddp -- torchrun --nproc_per_node=2 train.py
  srun truepeak run -o runs/job -- python train.py
  truepeak run --steps nvtx:iteration -- ./solver
  truepeak run --summary --steps every:1m -- python server.py
  KERAS_BACKEND=jax truepeak run --sync-steps -- python train.py)";

inline constexpr char kReportExamples[] = R"(
Examples:
  truepeak report truepeak-run
  truepeak report truepeak-run --phase train --series host.heap --unit MiB
  truepeak report truepeak-run --format json | jq .job.peaks
  truepeak report node1/ node2/ --rank 3 -o rank3.csv)";

inline constexpr char kExplainExamples[] = R"(
Examples:
  truepeak explain truepeak-run
  truepeak explain truepeak-run --step train:37 --series cuda.reserved --by layer
  truepeak explain truepeak-run --by stack --top 3 --library-frames
  truepeak explain truepeak-run --growth
  truepeak explain truepeak-run --oom --format json)";

inline constexpr char kBaselineExamples[] = R"(
Three runs or more teach it the noise. A baseline that is replaced passes on its series,
its warm-up, and the tolerances that were set in it.

Examples:
  truepeak baseline run-1 run-2 run-3 -o memory.json
  truepeak baseline truepeak-run --series cuda.reserved,job.host.heap -o memory.json)";

inline constexpr char kCheckExamples[] = R"(
Sizes: 4096, 512MiB, 10 GB, 1.5g. kB to TB are decimal; KiB to TiB, and k to t, are binary.
Exit codes: 0 passed; 1 a regression; 2 wrong usage or unreadable input; 3 cannot judge.

Examples:
  truepeak check truepeak-run --baseline memory.json
  truepeak check truepeak-run --baseline memory.json --tolerance 5% --junit memory.xml
  truepeak check truepeak-run --max train:cuda.used=10GiB --max-growth host.heap=64KiB)";

inline constexpr char kDiffExamples[] = R"(
Examples:
  truepeak diff truepeak-run truepeak-run-2
  truepeak diff memory.json truepeak-run --phase train --format markdown)";

inline constexpr char kExportExamples[] = R"(
Formats:
  perfetto      a file: every series over time, with the steps; open it in Perfetto's UI
  pprof         a file: what was live at one peak, by default the run's headline
  tensorboard   a folder: each step's peak and end, with a run for each rank

Examples:
  truepeak export truepeak-run --to perfetto -o memory.pftrace
  truepeak export truepeak-run --to pprof --step train:37 -o peak.pb.gz
  truepeak export truepeak-run --to tensorboard --series cuda.used -o logs/memory)";

inline constexpr char kReduceExamples[] = R"(
The summaries have the same start, peak and end in every step. RUN is left as it is.

Examples:
  truepeak reduce truepeak-run -o kept/run-17
  srun --ntasks-per-node=1 truepeak reduce /tmp/run -o /shared/run)";

inline constexpr char kServeExamples[] = R"(
It answers at /metrics until it is stopped, and may be started before the job.

Examples:
  truepeak serve truepeak-run
  truepeak serve runs/server --listen 0.0.0.0:9464 --window 30s)";

inline constexpr char kWatchExamples[] = R"(
It ends with the job, or at q. The arrow keys choose a process.

Examples:
  truepeak watch truepeak-run
  truepeak watch truepeak-run --interval 1m >> memory.log)";

inline constexpr char kDumpExamples[] = R"(
Each line is a DumpLine of trace.proto; events are in time order within each process.

Examples:
  truepeak dump truepeak-run | head
  truepeak dump truepeak-run | jq -c 'select(.event.step_begin)')";

inline constexpr char kDoctorExamples[] = R"(
A command may follow the options:  truepeak doctor [OPTIONS] -- CMD...
It is examined, not run. Its Python, or else python3, is asked where the frameworks are.

Examples:
  truepeak doctor
  truepeak doctor -- .venv/bin/python train.py
  CUDA_VISIBLE_DEVICES=2,3 truepeak doctor -- torchrun --nproc_per_node=2 train.py)";

}  // namespace truepeak
