// What was live at a moment, from tools/html/holder_data.cc. `live` is a list of holdings: each has
// `bytes`, a `count` of blocks, a `role`, and the ids of its labels and stack in `stackTable`. The
// ids are -1 for holdings that the page had no room to describe.

class Holdings {
  constructor({table, peaks, timelines}) {
    Object.assign(this, {peaks, packedTimelines: timelines, timelines: new Map()});
    this.table = mapValues(table, unpack);
  }

  holding(number, bytes, count) {
    const {role, ...ids} = mapValues(this.table, (column) => column[number]);
    return {...ids, role: report.roles[role], isLabelled: role !== 0, bytes, count};
  }

  unpackLive({holder, bytes, count}) {
    const [sizes, counts] = [unpack(bytes), unpack(count)];
    return unpack(holder).map((number, i) => this.holding(number, sizes[i], counts[i]));
  }

  // What was live at a place's peak, or null if the page had no room for it.
  atPeak(series, place) {
    const packed = this.peaks[series]?.[place.key];
    return packed ? this.unpackLive(packed) : null;
  }

  // A series' HolderTimeline, or null. It is large, and so is unpacked on first use.
  timelineOf(series) {
    const packed = this.packedTimelines[series];
    if (packed && !this.timelines.has(series)) {
      const columns = mapValues(packed, unpack);
      columns.untilNs = columns.timeNs.map((timeNs, i) => timeNs + columns.durationNs[i]);
      this.timelines.set(series, columns);
    }
    return this.timelines.get(series) ?? null;
  }

  // The highest moment within `reachNs` of a time, or else the nearest moment, or null.
  momentNear(series, askedNs, reachNs) {
    const timeline = this.timelineOf(series);
    if (timeline === null) return null;
    const {timeNs, untilNs, level} = timeline;
    const distance = (i) => Math.max(timeNs[i] - askedNs, askedNs - untilNs[i], 0);
    const first = countUpTo(untilNs, askedNs - reachNs);
    const end = countUpTo(timeNs, askedNs + reachNs);
    let best = first;
    for (let i = first; i < end; ++i) {
      const isNearer = level[i] === level[best] && distance(i) < distance(best);
      if (level[i] > level[best] || isNearer) best = i;
    }
    if (first >= end && (first === timeNs.length || distance(first - 1) < distance(first))) --best;
    return {
      timeNs: distance(best) === 0 ? Math.round(askedNs) : timeNs[best],
      // Set if the page has no moment where the user clicked.
      missedNs: first >= end ? Math.round(askedNs) : null,
      bytes: level[best],
      live: this.sumChanges(timeline, timeline.changeCount[best]),
    };
  }

  sumChanges({holder, bytes, count}, changeCount) {
    const [sizes, counts] = [0, 1].map(() => new Float64Array(this.table.role.length));
    for (let i = 0; i < changeCount; ++i) {
      sizes[holder[i]] += bytes[i];
      counts[holder[i]] += count[i];
    }
    return [...sizes.keys()]
        .filter((number) => sizes[number] !== 0)
        .map((number) => this.holding(number, sizes[number], counts[number]));
  }
}

const hasRoles = (live) => live.some(({isLabelled}) => isLabelled);

const sumOf = (rows) =>
    rows.reduce((sum, {bytes, count}) => ({bytes: sum.bytes + bytes, count: sum.count + count}),
        {bytes: 0, count: 0});

const largestFirst = (rows) => rows.sort((a, b) => b.bytes - a.bytes);

function groupsOf(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return [...groups.values()];
}

// Each row keeps its own `live`.
function groupByRole(live) {
  return largestFirst(groupsOf(live,
      ({role}) => role).map((group) => ({role: group[0].role, ...sumOf(group), live: group})));
}

// Follows JoinRepeatedLayers in analysis/explain/, so that the page lists what `explain` does.
function joinRepeatedLayers(rows) {
  const LEAST_REPEATS = 4;
  return groupsOf(rows, ({pattern, role}) => `${pattern} ${role}`).flatMap((family) => {
    const median = family.map(({bytes}) => bytes).sort((a, b) => a - b)[family.length >> 1];
    const isTypical = ({bytes}) => Math.abs(bytes - median) <= median / 4;
    const typical = family.filter(isTypical);
    if (typical.length < LEAST_REPEATS) return family;
    return [
      {...typical[0], ...sumOf(typical), id: typical[0].pattern, repeats: typical.length},
      ...family.filter((row) => !isTypical(row)),
    ];
  });
}

// `grouping` is 'line', 'layer', 'scope' or 'stack'. The rows and `undescribed` add up to the
// whole.
function groupHolders(live, grouping) {
  const byRole = hasRoles(live) && (grouping === 'line' || grouping === 'layer');
  const described = live.filter((holding) => holding[grouping] >= 0);
  const rows = groupsOf(described, (holding) => `${holding[grouping]} ${byRole && holding.role}`)
                   .map((group) => ({
                     id: group[0][grouping],
                     pattern: group[0].pattern,
                     role: byRole ? group[0].role : null,
                     ...sumOf(group),
                   }));
  return {
    rows: largestFirst(grouping === 'line' ? joinRepeatedLayers(rows) : rows),
    undescribed: sumOf(live.filter((holding) => holding[grouping] < 0)),
  };
}
