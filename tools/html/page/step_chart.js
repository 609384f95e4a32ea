// A bar for each step's peak, and a dot for the sample at its end.

class StepChart {
  constructor(view) {
    this.view = view;
    this.chart = new Chart(130, {
      onRange: (range) => view.showSteps(range),
      onReset: () => view.showAll(),
      onClick: (position, reach) => view.select(this.placeAt(position, reach)),
      describe: (position, reach) => {
        const place = this.placeAt(position, reach);
        return place === null ? [] : describePlace(place, view.process.series.get(view.series));
      },
    });
    fill(byId('step-chart'), this.chart.root);
  }

  placeAt(position, reach) {
    const {series, process: {steps}} = this.view;
    const slack = Math.max(reach - 0.5, 0);
    const row = steps.highestRow(series, steps.rowsBetween([position - slack, position + slack]));
    return row === null ? null : steps.place(row);
  }

  rebuild() {
    const {process, series} = this.view;
    const {steps} = process;
    byId('steps').hidden = steps.count === 0;
    fillChoice(byId('series-choice'), process.stepped, series,
        (name) => process.series.get(name).label,
        (name) => this.view.select(this.view.place, name));
    const phases = steps.phases.slice(0, PHASE_COLORS.length);
    if (steps.phases.length > phases.length) phases.push('other phases');
    fill(byId('step-legend'), phases.map((name, i) => element('span', swatch(phaseColor(i)), name)),
        sampleLegend('sample at the end'));
    fill(byId('steps-note'),
        !steps.thinned ? null :
                         `This file has ${formatCount(steps.count)} of ${
                             counted(steps.total, 'step')}: the highest ` +
                `of every ${
                    formatCount(steps.groupSize)}. The CSV and JSON reports have them all.`);
  }

  draw() {
    const {positions, series, process: {steps}} = this.view;
    if (steps.count === 0) return;
    const rows = steps.rowsBetween([positions[0] + 1e-6, positions[1] - 1e-6]);
    const {peak} = steps.figures[series];
    const highest = steps.highestRow(series, rows);
    this.chart.draw({
      range: positions,
      valueRange: [0, highest === null ? 0 : peak[highest]],
      ticker: (from, to, pixels) => stepTicks(steps, from, to, pixels),
      below: () => {},
      above: (painter) => this.paint(painter, rows),
    });
  }

  paint(painter, [first, last]) {
    const {place, series, process: {steps}} = this.view;
    const {peak, end} = steps.figures[series];
    const pitch = painter.x(steps.position[first] + 1) - painter.x(steps.position[first]);
    const halfWidth = pitch > 4 ? Math.min(0.4 * pitch, 32) : Math.max(pitch / 2, 1);
    const columnOf = (row) => Math.round(painter.x(steps.position[row]) / 2);
    const paintBar = (row, opacity) => {
      const x = pitch > 2 ? painter.x(steps.position[row]) : 2 * columnOf(row);
      painter.use(phaseColor(steps.phase[row]), opacity);
      painter.box(x - halfWidth, x + halfWidth, painter.y(peak[row]), painter.y(0));
      return x;
    };
    // Where several steps fall on one bar, the highest is drawn.
    for (let row = first; row < last;) {
      const start = row;
      do ++row;
      while (row < last && pitch <= 2 && columnOf(row) === columnOf(start));
      const highest = steps.highestRow(series, [start, row]);
      if (highest !== null) paintBar(highest, 0.5);
    }
    if (place.row !== null && place.row >= first && place.row < last && peak[place.row] !== null) {
      const x = paintBar(place.row, 1);
      const y = Math.max(painter.y(peak[place.row]), 9);
      painter.tag(formatSize(peak[place.row]), 'text', x + halfWidth, y, x - halfWidth);
    }
    const points = [];
    for (let row = first; row < last; ++row) {
      if (end[row] !== null) points.push([painter.x(steps.position[row]), painter.y(end[row])]);
    }
    painter.samples(points);
  }
}
