// The curves of one device, or of the host, over time, with its steps and their end samples.

const SERIES_STYLES = {
  used: {color: 'blue', shown: true},
  allocated: {color: 'pink'},
  reserved: {color: 'green', shown: true, width: 2.4},
  // The `driver` curve is dashed, since it often lies on the `reserved` curve.
  driver: {color: 'purple', shown: true, dashes: [4, 7]},
  managed: {color: 'olive', shown: true},
  active: {color: 'red', dashes: [2, 2]},
  inactive: {color: 'olive', dashes: [2, 2]},
  process: {color: 'grey'},
  unattributed: {color: 'grey', dashes: [2, 2]},
  free: {color: 'text', dashes: [2, 2]},
  heap: {color: 'blue', shown: true},
  tensors: {color: 'green', shown: true},
  mapped: {color: 'purple'},
  shared: {color: 'olive'},
  pinned: {color: 'pink'},
  resident: {color: 'grey'},
};

// Rows for dygraphs. Each column of pixels keeps the highest, lowest and last level of each curve.
function resample(curves, [from, to], columns) {
  const next = curves.map((curve) => countUpTo(curve.timeNs, from - 0.5));
  const levels = () => curves.map((curve, i) => levelAfter(curve, next[i]));
  const rows = [[from, ...levels()]];
  const width = (to - from) / columns;
  for (let column = 1; column <= columns; ++column) {
    const endNs = column === columns ? to : from + column * width;
    const [highs, lows] = [levels(), levels()];
    let changed = false;
    curves.forEach(({timeNs, bytes}, i) => {
      for (; timeNs[next[i]] <= endNs; ++next[i]) {
        highs[i] = Math.max(highs[i] ?? -Infinity, bytes[next[i]]);
        lows[i] = Math.min(lows[i] ?? Infinity, bytes[next[i]]);
        changed = true;
      }
    });
    if (!changed) continue;
    rows.push([endNs - 0.7 * width, ...lows], [endNs - 0.6 * width, ...highs],
        [endNs - 0.3 * width, ...levels()]);
  }
  rows.push([to, ...levels()]);
  return rows;
}

class TimelinePanel {
  constructor(view, device, height) {
    this.view = view;
    this.series = [...view.process.series.values()].filter((series) => series.device === device);
    const {stepped} = view.process;
    this.shown = new Set(this.series.filter(
        (series) => stepped.includes(series.name) || SERIES_STYLES[series.kind].shown));
    if (this.shown.size === 0) this.shown = new Set(this.series);
    this.device = device;
    this.legend = element('div.legend');
    this.chart = new Chart(height, {
      onRange: (range) => view.showTimes(range),
      onReset: () => view.showAll(),
      onClick: (timeNs, reachNs) => view.select(this.placeAt(timeNs, reachNs), this.lead?.name),
      describe: (timeNs, reachNs) => this.describe(timeNs, reachNs),
    });
    this.root = element('div.panel', this.legend, this.chart.root);
    this.follow(view.series);
  }

  // Picks the lead: the series whose peaks and samples are marked, if any has figures by step.
  follow(preferred) {
    const {series, stepped} = this.view.process;
    this.lead = [preferred, this.lead?.name, ...stepped]
                    .map((name) => series.get(name))
                    .find((one) => one?.device === this.device);
    if (this.lead?.name === preferred) this.shown.add(this.lead);
    this.drawLegend();
  }

  // The figures by step of the lead series (see `follow`), or null if that series is hidden.
  get figures() {
    return this.shown.has(this.lead) ? this.view.process.steps.figures[this.lead.name] : null;
  }

  get visibleSeries() {
    return this.series.filter((series) => this.shown.has(series));
  }

  placeAt(timeNs, reachNs) {
    return this.view.process.placeAt(this.lead?.name ?? this.view.series, timeNs, reachNs);
  }

  drawLegend() {
    const toggles = this.series.map((series) => {
      const toggle =
          button('button', [swatch(SERIES_STYLES[series.kind].color), series.label], () => {
            if (!this.shown.delete(series)) this.shown.add(series);
            toggle.setAttribute('aria-pressed', this.shown.has(series));
            this.draw();
          });
      toggle.setAttribute('aria-pressed', this.shown.has(series));
      toggle.title = `peak of the whole run: ${formatSize(series.peak)}`;
      return toggle;
    });
    const hasSamples = this.lead && this.view.process.steps.count > 0;
    fill(this.legend, toggles,
        hasSamples ? sampleLegend(`${this.lead.name} at each step's end`) : null);
  }

  draw() {
    const {times, process: {steps}} = this.view;
    // The lead series, whose peaks are marked, goes last so that it is drawn on top.
    const curves = this.visibleSeries.sort((a, b) => (a === this.lead) - (b === this.lead));
    const rows = resample(curves, times, this.chart.width);
    const levels = rows.flatMap((row) => row.slice(1));
    const highestRow = this.figures && steps.highestRow(this.lead.name, this.rowsWithin(times));
    if (highestRow !== null) levels.push(this.figures.peak[highestRow]);
    this.chart.draw({
      range: times,
      valueRange: [Math.min, Math.max].map((pick) => levels.reduce((a, b) => pick(a, b ?? 0), 0)),
      ticker: timeTicks,
      lines: curves.map((series) => this.lineOf(series)),
      rows,
      // Failed allocations are painted below the curves, so that their line does not hide the peak.
      below: (painter) => {
        this.paintBands(painter);
        this.paintFailures(painter);
      },
      above: (painter) => {
        this.paintSamples(painter);
        this.tagLastFailure(painter);
      },
    });
  }

  lineOf(series) {
    const {color, dashes = null, width = 1.5} = SERIES_STYLES[series.kind];
    return {
      color: resolveColor(color),
      strokePattern: dashes,
      strokeWidth: width,
      fillGraph: series === this.lead,
    };
  }

  // The rows of the steps that lie wholly within a range of time.
  rowsWithin([from, to]) {
    const {steps} = this.view.process;
    return [countUpTo(steps.startNs, from - 1), countUpTo(steps.endNs, to)];
  }

  paintBands(painter) {
    const {times, place, process: {steps}} = this.view;
    const [first, last] = steps.rowsDuring(times);
    let paintedTo = -Infinity;
    for (let row = first; row < last; ++row) {
      const left = Math.max(Math.round(painter.x(steps.startNs[row])), paintedTo);
      const right = Math.ceil(painter.x(steps.endNs[row]));
      if (right <= left) continue;
      paintedTo = right;
      const isWide = right - left >= 6;
      painter.use(phaseColor(steps.phase[row]), isWide && row % 2 === 0 ? 0.11 : 0.05);
      painter.box(left, right);
      painter.use(phaseColor(steps.phase[row]), 0.7).box(left, right - (isWide ? 1 : 0), 0, 2);
      const room = Math.min(right, painter.right) - Math.max(left, painter.left) - 8;
      const label = isWide && [steps.name(row),
        String(steps.index[row])].find((text) => painter.textWidth(text) < room);
      if (label) painter.use('faint').text(label, Math.max(left, painter.left) + 4, 11);
    }
    if (place.key === 'between' || steps.count === 0) return;
    const [left, right] = [painter.x(place.startNs), painter.x(place.endNs)];
    painter.use('text', 0.07).box(left - 1, right + 1);
    painter.use('text').box(left - 1, right + 1, 0, 3);
  }

  paintSamples(painter) {
    const {figures} = this;
    if (figures === null) return;
    const {times, place, process: {steps}} = this.view;
    const [first, last] = steps.rowsDuring(times);
    const points = [];
    for (let row = Math.max(first - 1, 0); row < Math.min(last + 1, steps.count); ++row) {
      if (figures.peak[row] === null) continue;
      const [left, right] = [painter.x(steps.startNs[row]), painter.x(steps.endNs[row])];
      // A thinned curve may miss a step's peak, so a dotted line marks the exact peak.
      if (right - left >= 3) {
        const y = painter.y(figures.peak[row]);
        painter.use(SERIES_STYLES[this.lead.kind].color, 0.6).line([[left, y], [right, y]], 1, [
          2, 2
        ]);
      }
      if (figures.end[row] !== null) points.push([right, painter.y(figures.end[row])]);
    }
    painter.samples(points);
    const isInSight = place.row !== null && place.row >= first && place.row < last;
    if (this.lead.name !== this.view.series) return;
    if (isInSight) this.paintGap(painter, place);
    this.paintPeak(painter, place);
  }

  // Draws a ring where the curve first reaches the place's peak, unless thinning dropped it.
  paintPeak(painter, place) {
    const {peak} = place.figures[this.lead.name];
    const {timeNs, bytes} = this.lead;
    const at = bytes.indexOf(peak, countUpTo(timeNs, place.startNs - 1));
    if (at < 0 || timeNs[at] > place.endNs || place.key === 'between') return;
    const [x, y] = [painter.x(timeNs[at]), painter.y(peak)];
    painter.use(SERIES_STYLES[this.lead.kind].color).dot(x, y, 4.5);
    painter.use('card').dot(x, y, 2.5);
  }

  paintGap(painter, place) {
    const {peak, end} = place.figures[this.lead.name];
    if (end === null) return;
    const [left, x] = [painter.x(place.startNs), painter.x(place.endNs)];
    const [top, bottom] = [painter.y(peak), painter.y(end)];
    if (x > painter.right + 1 || top < 0 || bottom - top < 16) return;
    // The marker stands beside the step, since the spike that it measures may be at the step's end.
    const at = x + 11;
    painter.use('orange').line([[at - 4, top], [at, top], [at, bottom], [at - 4, bottom]], 1.5);
    const text = `the sample misses ${formatSize(peak - end)}${accuracyMark(this.lead)}`;
    painter.tag(text, 'orange', at, top + 14, left);
  }

  failuresDuring([from, to]) {
    return this.view.process.failures.filter(({series,
      timeNs}) => series.startsWith(`${this.device}.`) && timeNs >= from && timeNs <= to);
  }

  paintFailures(painter) {
    for (const {timeNs} of this.failuresDuring(this.view.times)) {
      const x = Math.min(painter.x(timeNs), painter.right - 1);
      painter.use('red').line([[x, painter.top], [x, painter.bottom]], 1.5, [4, 3]);
    }
  }

  tagLastFailure(painter) {
    const last = this.failuresDuring(this.view.times).at(-1);
    if (last) painter.tag(failureText(last), 'red', painter.x(last.timeNs), painter.bottom - 14);
  }

  describe(timeNs, reachNs) {
    const content = [];
    const place = this.placeAt(timeNs, reachNs);
    if (place !== null && this.lead) content.push(...describePlace(place, this.lead));
    const time = formatTime(timeNs, reachNs, this.view.times[1]);
    content.push(element('div.faint', `highest drawn near ${time}`));
    for (const series of this.visibleSeries) {
      let highest = null;
      const last = countUpTo(series.timeNs, timeNs + reachNs);
      for (let count = countUpTo(series.timeNs, timeNs - reachNs); count <= last; ++count) {
        const level = levelAfter(series, count);
        if (level !== null) highest = Math.max(highest ?? level, level);
      }
      if (highest === null) continue;
      content.push(tooltipRow(
          [swatch(SERIES_STYLES[series.kind].color), series.label], formatSize(highest)));
    }
    const failure = this.failuresDuring([timeNs - reachNs, timeNs + reachNs]).at(-1);
    return failure ? [...content, element('div.bad', failureText(failure))] : content;
  }
}

const failureText = ({bytes}) => `a request for ${formatSize(bytes)} failed`;

function sampleLegend(text) {
  return element('span', colored(element('span.swatch.dot'), 'orange'), text);
}

function describePlace(place, series) {
  const {peak, end} = place.figures[series.name];
  return [
    element('div.title', [place.title, ...place.marks].join(', ')),
    peak === null ? null : tooltipRow(`peak of ${series.label}`, formatSize(peak)),
    end === null ? null : tooltipRow('sample at the end', formatSize(end)),
  ];
}
