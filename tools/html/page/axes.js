// Where the ticks of each axis go. These are tickers for dygraphs.

// The least of 1, 2 or 5 times a power of ten that is at least `least`.
function roundStride(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
}

function ticksEvery(stride, from, to, labelOf) {
  const ticks = [];
  const first = Math.ceil(from / stride);
  // Multiply instead of adding, since adding a small stride to a huge float may change nothing.
  for (let n = 0; n < 100 && (first + n) * stride <= to; ++n) {
    const value = (first + n) * stride;
    ticks.push({v: value, label: labelOf(value)});
  }
  return ticks;
}

function sizeTicks(from, to, pixels) {
  const unit = unitFor(Math.max(to, -from));
  const least = Math.max((to - from) / Math.min(pixels / 24, 8), 1);
  return ticksEvery(roundStride(least / unit.bytes) * unit.bytes, from, to,
      (bytes) =>
          (bytes === 0 ? '0' : `${Number((bytes / unit.bytes).toPrecision(12))} ${unit.name}`));
}

function timeTicks(from, to, pixels) {
  const CLOCK_STRIDES_NS = [15, 30, 60, 120, 300, 600, 1800, 3600].map((seconds) => seconds * 1e9);
  const least = Math.max((to - from) / (pixels / 110), 1);
  let stride = roundStride(least);
  if (to >= 600e9 && least > 10e9) {
    stride = CLOCK_STRIDES_NS.find((ns) => ns >= least) ?? roundStride(least / 3600e9) * 3600e9;
  }
  return ticksEvery(stride, from, to, (ns) => formatTime(ns, stride, to));
}

// Labels hold only step numbers: dygraphs renders them as HTML, so a phase's name would be unsafe.
function stepTicks(steps, from, to, pixels) {
  const stride = roundStride(Math.max((to - from) / (pixels / 60), 1));
  const [first, last] = steps.rowsBetween([from, to]);
  const ticks = [];
  for (let row = first; row < last; ++row) {
    const position = steps.position[row];
    const isRound = steps.thinned || steps.index[row] % stride === 0;
    const hasRoom = ticks.length === 0 || position - ticks.at(-1).v >= stride;
    if (isRound && hasRoom && position >= from && position <= to) {
      ticks.push({v: position, label: String(steps.index[row])});
    }
  }
  return ticks;
}
