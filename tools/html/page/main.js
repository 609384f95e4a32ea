// The page's state: process, series, selected step and moment, and zoom. A change redraws what it
// affects.

class View {
  constructor() {
    this.slabMap = null;
    this.timeline = new Timeline(this);
    this.stepChart = new StepChart(this);
    this.detail = new StepDetail(this);
    const choice = byId('process-choice');
    fill(choice,
        report.processes.map(
            (process, number) =>
                (process.detail ? new Option(processTitle(process), number) : null)));
    choice.hidden = choice.length < 2;
    choice.addEventListener('change', () => this.open(Number(choice.value)));
    const redraw = () => {
      this.drawCharts();
      this.slabMap?.draw();
    };
    addEventListener('resize', redraw);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
  }

  // Shows one of report.processes, where it ran out of memory, or else at its peak.
  open(number, series) {
    this.number = number;
    this.process = new Process(report.processes[number]);
    const {failure} = this.process;
    this.series = failure?.series ?? series ?? this.process.stepped[0];
    // The moment whose holders are shown. If it is null, they are those of the place's peak.
    this.moment = failure ? this.process.failureMoment : null;
    this.place = failure ? this.process.placeOf(this.series, failure.timeNs) :
                           this.process.highestPlace(this.series);
    byId('process-choice').value = number;
    byId('timeline').hidden = byId('detail').hidden = false;
    this.timeline.rebuild();
    this.stepChart.rebuild();
    this.detail.draw();
    drawPhases(this);
    drawScopes(report.processes[number].detail.scopes);
    drawProcesses(this);
    if (this.isMostlyOutsideSteps())
      this.showAllSteps();
    else
      this.showAll();
  }

  // Whether steps take under half of the time, as when importing takes longer than training.
  isMostlyOutsideSteps() {
    const {steps, spanNs} = this.process;
    return this.place.row !== null &&
        steps.endNs.at(-1) - steps.startNs[0] < (spanNs[1] - spanNs[0]) / 2;
  }

  // Selects the moment nearest to a click on the timeline. A summary has only its steps' peaks.
  selectTime(series, timeNs, reachNs) {
    const {process} = this;
    const {failure} = process;
    if (failure?.series === series && Math.abs(timeNs - failure.timeNs) <= reachNs) {
      return this.select(process.placeOf(series, failure.timeNs), series, process.failureMoment);
    }
    const isSummary = timeNs >= process.summarySinceNs;
    const moment = isSummary ? null : process.holdings.momentNear(series, timeNs, reachNs);
    if (!moment) return this.select(process.placeAt(series, timeNs, reachNs), series);
    this.select(process.placeOf(series, moment.timeNs), series, moment);
  }

  select(place, series = this.series, moment = null) {
    if (place === null) return;
    this.place = place;
    this.moment = moment;
    if (series !== this.series) {
      this.series = series;
      this.timeline.follow(series);
      this.stepChart.rebuild();
    }
    this.detail.draw();
    this.drawCharts();
  }

  // Selects a step or an interval outside steps, and pans to it if it is out of sight.
  reveal(place, series) {
    if (place === null) return;
    this.select(place, series);
    const [from, to] = this.times;
    if (place.endNs > from && place.startNs < to) return;
    const shift = (place.startNs + place.endNs - from - to) / 2;
    this.showTimes([from + shift, to + shift]);
  }

  showAll() {
    this.showTimes(this.process.spanNs);
  }

  showAllSteps() {
    this.showSteps([-0.5, this.process.steps.total - 0.5]);
  }

  showSelected() {
    const {startNs, endNs} = this.place;
    const margin = (endNs - startNs) / 2;
    this.showTimes([startNs - margin, endNs + margin]);
  }

  // The timeline and the chart of steps zoom together.
  showTimes(range) {
    const {steps, spanNs} = this.process;
    this.times = confine(range, spanNs, 20);
    const [first, last] = steps.rowsDuring(this.times);
    this.positions = first < last ? [steps.position[first] - 0.5, steps.position[last - 1] + 0.5] :
                                    [-0.5, steps.total - 0.5];
    this.drawCharts();
  }

  showSteps(range) {
    const {steps, spanNs} = this.process;
    this.positions = confine(range, [-0.5, steps.total - 0.5], 1);
    const [first, last] = steps.rowsBetween([this.positions[0] + 0.5, this.positions[1] - 0.5]);
    if (first < last) {
      const [startNs, endNs] = [steps.startNs[first], steps.endNs[last - 1]];
      const margin = (endNs - startNs) / 50;
      this.times = confine([startNs - margin, endNs + margin], spanNs, 20);
    }
    this.drawCharts();
  }

  drawCharts() {
    if (!this.process) return;
    this.timeline.draw();
    this.stepChart.draw();
  }
}

emphasizeHeading();
const view = new View();
drawProcesses(view);
if (report.featured !== null) {
  view.open(report.featured.process, report.featured.series);
  const {process, series} = view;
  fill(byId('command'), process.command);
  if (process.failure) {
    drawFailure(process);
    if (process.failure.slabs) view.slabMap = new SlabMap(process);
  } else {
    drawGap(process, series);
    drawPeakMakeup(process, series);
  }
}
