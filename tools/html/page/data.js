// Reads what tools/html/page_data.cc wrote. Times count from the start of their process.

const report = JSON.parse(byId('data').textContent);

// The inverse of Pack in tools/html/encoding.h. Bit operators would cut values to 32 bits.
function unpack(packed) {
  const bytes = atob(packed);
  const values = [];
  let at = 0;
  const readVarint = (skippedBits) => {
    let byte = bytes.charCodeAt(at++);
    let value = (byte & 0x7f) >> skippedBits;
    for (let weight = 0x80 >> skippedBits; byte >= 0x80; weight *= 0x80) {
      byte = bytes.charCodeAt(at++);
      value += (byte & 0x7f) * weight;
    }
    return value;
  };
  for (let value = 0; at < bytes.length;) {
    const flags = bytes.charCodeAt(at);
    const difference = readVarint(2) * (flags & 1 ? -1 : 1);
    for (let count = flags & 2 ? readVarint(0) + 1 : 1; count > 0; --count) {
      values.push(value += difference);
    }
  }
  return values;
}

const mapValues = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

// How many of the ascending values are at most `limit`.
function countUpTo(values, limit) {
  let low = 0;
  for (let high = values.length; low < high;) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

const PHASE_COLORS = ['blue', 'green', 'purple', 'pink', 'olive'];
const phaseColor = (number) => PHASE_COLORS[number] ?? 'grey';

// The steps that the page has of one process, as columns. A `row` is an index into them; a
// `position` counts all of the process's steps, and differs where they were thinned.
class Steps {
  constructor({total, groupSize, phases, batches, columns, figures}) {
    Object.assign(this, {total, groupSize, phases, batches}, mapValues(columns, unpack));
    this.count = this.position.length;
    this.endNs = this.startNs.map((startNs, row) => startNs + this.durationNs[row]);
    this.figures = mapValues(figures, ({knownFrom, peak, end}) => ({
      peak: unpack(peak).fill(null, 0, knownFrom),
      // A partial step has no end-of-step sample.
      end: unpack(end).map((bytes, row) => (row < knownFrom || this.partial[row] ? null : bytes)),
    }));
  }

  get thinned() {
    return this.count < this.total;
  }

  // The rows that overlap a range of time: the first, and the row after the last.
  rowsDuring([fromNs, toNs]) {
    return [countUpTo(this.endNs, fromNs), countUpTo(this.startNs, toNs)];
  }

  rowsBetween([from, to]) {
    return [countUpTo(this.position, from - 0.5), countUpTo(this.position, to + 0.5)];
  }

  // The row with the highest peak of `series` (the earliest, in a tie), or null.
  highestRow(series, [first, last] = [0, this.count], accept = () => true) {
    const peaks = this.figures[series].peak;
    let best = null;
    for (let row = first; row < last; ++row) {
      if (peaks[row] !== null && (best === null || peaks[row] > peaks[best]) && accept(row)) {
        best = row;
      }
    }
    return best;
  }

  name(row) {
    return `${this.phases[this.phase[row]]}:${this.index[row]}`;
  }

  // The "place" of a step. A place is what can be selected: a step, or an interval outside steps,
  // whose `row` is null.
  place(row) {
    const marks = [];
    if (this.epoch[row] >= 0) marks.push(`epoch ${this.epoch[row]}`);
    if (this.partial[row]) marks.push('partial');
    if (this.asynchronous[row]) marks.push('asynchronous');
    return {
      row,
      marks,
      batch: this.batches[this.batch[row]],
      key: String(this.position[row]),
      title: `${this.phases[this.phase[row]]} step ${this.index[row]}`,
      startNs: this.startNs[row],
      endNs: this.endNs[row],
      figures: mapValues(this.figures, ({peak, end}) => ({peak: peak[row], end: end[row]})),
    };
  }
}

// A process that has charts.
class Process {
  constructor({detail, ...row}) {
    Object.assign(this, row, detail);
    this.steps = new Steps(detail.steps);
    this.spanNs =
        [detail.timeline.startNs, Math.max(detail.timeline.endNs, detail.timeline.startNs + 1)];
    const seriesOf = (series) => {
      const {roles = {}, ...curve} = detail.timeline.curves[series.name];
      const [device, kind] = series.name.split('.');
      return {
        ...series,
        ...mapValues(curve, unpack),
        // Each role's level at each point, from the bottom of the stacked chart up.
        roles: ROLES.filter((role) => role in roles).map((role) => [role, unpack(roles[role])]),
        device,
        kind,
      };
    };
    this.series = new Map(detail.series.map((series) => [series.name, seriesOf(series)]));
    this.holdings = new Holdings(detail.holders);
    this.outside = detail.phases.outside.map(({name, startNs, endNs, figures}) => ({
      row: null,
      marks: [],
      key: name,
      title: name === 'between' ? 'between steps' : name,
      startNs,
      endNs,
      figures: Object.fromEntries(detail.stepped.map(
          (series) => [series, {peak: figures[series]?.peak ?? null, end: null}])),
    }));
  }

  // The place with the highest peak. Like LocatePeak in the analyzer, it prefers a step in a tie.
  highestPlace(series) {
    const row = this.steps.highestRow(series);
    const places = [...(row === null ? [] : [this.steps.place(row)]), ...this.outside];
    const height = (place) => place.figures[series].peak ?? -Infinity;
    if (places.length === 0) return this.steps.place(0);
    return places.reduce((best, place) => (height(place) > height(best) ? place : best));
  }

  // The place under the pointer. Of several narrow steps within `reachNs`, it picks the highest.
  placeAt(series, timeNs, reachNs) {
    const {steps} = this;
    const [first, last] = steps.rowsDuring([timeNs, timeNs]);
    if (first < last && steps.durationNs[first] > 2 * reachNs) return steps.place(first);
    const row = steps.highestRow(series, steps.rowsDuring([timeNs - reachNs, timeNs + reachNs]));
    if (row !== null) return steps.place(row);
    // If steps were thinned or filtered out, a gap on the page may not really be between steps.
    const gapsAreTrue = !steps.thinned && !report.narrowedByPhase;
    return this.outside.find((place) => place.startNs <= timeNs && timeNs <= place.endNs &&
                   (place.key !== 'between' || gapsAreTrue)) ??
        null;
  }

  // The place that a moment lies in. It is never null, even if the page lacks that step.
  placeOf(series, timeNs) {
    return this.placeAt(series, timeNs, 1) ?? {
      row: null,
      marks: [],
      key: 'omitted',
      title: 'between the steps that this file has',
      startNs: timeNs,
      endNs: timeNs,
      figures: Object.fromEntries(this.stepped.map((name) => [name, {peak: null, end: null}])),
    };
  }

  get failureMoment() {
    const {timeNs, bytes, live} = this.failure;
    return {timeNs, bytes, live: this.holdings.unpackLive(live), isFailure: true};
  }
}

// The level of a series after its first `count` points. A sampled series starts out unknown.
function levelAfter(series, count) {
  if (count > 0) return series.bytes[count - 1];
  return series.sampled ? null : 0;
}

const FRAME_STYLES = ['own', 'library', 'label', 'remark'];

const stackTable = {
  frames: mapValues(report.stackTable.frames, unpack),
  nodes: mapValues(report.stackTable.nodes, unpack),
  stacks: mapValues(report.stackTable.stacks, unpack),

  frame(id) {
    const {title, file, source, style} = this.frames;
    const {texts} = report.stackTable;
    return {
      title: texts[title[id]],
      file: texts[file[id]],
      source: texts[source[id]],
      style: FRAME_STYLES[style[id]],
    };
  },

  // The ids of a stack's frames, outermost first.
  frameIds(stack, withLibraries) {
    const ids = [];
    let node = this.stacks[withLibraries ? 'all' : 'folded'][stack];
    for (; node >= 0; node = this.nodes.parent[node]) ids.push(this.nodes.frame[node]);
    return ids.reverse();
  },
};
