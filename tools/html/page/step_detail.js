// The selected step: its figures, the holders at its peak or at the selected moment, and the
// controls that select another step.

class StepDetail {
  constructor(view) {
    this.view = view;
    this.grouping = 'line';
    byId('library-frames').addEventListener('change', () => this.draw());
    byId('to-peak').addEventListener('click', () => view.select(view.place));
    byId('previous').addEventListener('click', () => this.move(-1));
    byId('next').addEventListener('click', () => this.move(1));
    byId('highest').addEventListener(
        'click', () => view.reveal(view.process.highestPlace(view.series)));
    byId('go-to').addEventListener('input', ({target}) => target.setCustomValidity(''));
    byId('go-to').addEventListener('keydown', ({key, target}) => {
      if (key === 'Enter') this.goTo(target);
    });
    document.addEventListener('keydown', (event) => {
      const direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
      const isTaken = event.altKey || event.metaKey || event.target.closest('input, select');
      if (direction && !isTaken && view.process) this.move(direction);
    });
  }

  // The previous or next step, by `direction`; null if there is no such step.
  neighbour(direction) {
    const {place, process: {steps}} = this.view;
    let row = place.row + direction;
    if (place.row === null) {
      row = countUpTo(steps.startNs, place.startNs - 1) + Math.min(direction, 0);
    }
    return row >= 0 && row < steps.count ? steps.place(row) : null;
  }

  move(direction) {
    this.view.reveal(this.neighbour(direction));
  }

  goTo(input) {
    const {steps} = this.view.process;
    const name = /^\d+$/.test(input.value) ? `${steps.phases[0]}:${input.value}` : input.value;
    const row = steps.index.findIndex((index, one) => steps.name(one) === name);
    if (row >= 0) return this.view.reveal(steps.place(row));
    input.setCustomValidity(steps.thinned ? `This file has no such step. If the run has, see: ${
                                                this.explainCommand('--step', name)}` :
                                            'This report has no such step.');
    input.reportValidity();
  }

  explainCommand(option, value) {
    const {process, series} = this.view;
    const words = [report.run ?? process.trace, option, value, '--series', series];
    return `truepeak explain ${words.map(shellWord).join(' ')}`;
  }

  draw() {
    const {process, place, series} = this.view;
    const {peak, end} = place.figures[series];
    const isWholeRun = process.steps.count === 0 && !report.narrowedByPhase;
    fill(byId('detail-title'), isWholeRun ? 'whole run' : place.title);
    const figure = (before, bytes, after = '') =>
        element('span', before, element('b', formatSize(bytes)), after);
    fill(byId('detail-figures'),
        peak === null ? null : figure('peak ', peak, ` of ${process.series.get(series).label}`),
        end === null ? null : figure('end ', end),
        place.key === 'between' || place.key === 'omitted' ?
            null :
            element('span', formatDuration(place.endNs - place.startNs)),
        place.marks.map((mark) => element('span', mark)),
        place.batch ? element('span', 'batch ', element('code', place.batch)) : null);
    byId('previous').disabled = this.neighbour(-1) === null;
    byId('next').disabled = this.neighbour(1) === null;
    byId('go-to').hidden = byId('step-buttons').hidden = process.steps.count === 0;
    if (process.steps.count > 0) byId('go-to').placeholder = `go to ${process.steps.name(0)}`;
    this.drawMoment();
    this.drawCauses();
  }

  // Says which moment the holders are of, and how to get them from the command line.
  drawMoment() {
    const {moment, place, process, series, times} = this.view;
    byId('to-peak').hidden = moment === null || place.figures[series].peak === null;
    fill(byId('moment-note'));
    if (moment === null) return fill(byId('live-title'), 'Live at that peak');
    const size = `${formatSize(moment.bytes)}${accuracyMark(process.series.get(series))}`;
    if (moment.isFailure) {
      const event = process.failure.requestBytes === null ? 'the process ended' : 'memory ran out';
      return fill(byId('live-title'), `Live when ${event}: ${size}`);
    }
    const time = formatTime(moment.timeNs, (times[1] - times[0]) / 1000, times[1]);
    fill(byId('live-title'), `Live at ${time}: ${size}`);
    const wantedNs = moment.missedNs ?? moment.timeNs;
    const offset = `${formatDuration(Math.abs(moment.timeNs - wantedNs))} ${
        moment.timeNs < wantedNs ? 'before' : 'after'}`;
    fill(byId('moment-note'),
        moment.missedNs === null ? 'In a terminal: ' :
                                   `This is the nearest moment that this file has, ${
                                       offset} your click. For the exact one: `,
        element('code', this.explainCommand('--at', secondsArgument(wantedNs))));
  }

  drawCauses() {
    const {moment, process, place, series} = this.view;
    const live = moment?.live ?? process.holdings.atPeak(series, place) ?? [];
    const isEmpty = live.length === 0;
    byId('causes').hidden = isEmpty;
    byId('live-bar').hidden = isEmpty && moment === null;
    fill(byId('no-holders'),
        isEmpty ? this.whyNoHolders(moment?.bytes ?? place.figures[series].peak) : null);
    fill(byId('live-roles'), hasRoles(live) ? makeup(live) : null);
    if (isEmpty) return;
    const groupings = ['line', 'layer', 'scope', ...(hasRoles(live) ? ['role'] : [])];
    const grouping = groupings.includes(this.grouping) ? this.grouping : 'line';
    fillChoice(byId('grouping-choice'), groupings, grouping, (name) => `by ${name}`, (name) => {
      this.grouping = name;
      this.drawCauses();
    });
    drawHolders(live, grouping);
    drawFlame(live, byId('library-frames').checked);
  }

  whyNoHolders(bytes) {
    const {process, place, series} = this.view;
    const say = (text) => element('p.faint', text);
    if (process.series.get(series).sampled) return say('A sampled series has no holders.');
    if (bytes === null) return say('Select a step, or click the timeline.');
    if (bytes <= 0) return say('Nothing was live.');
    if (!process.hasStacks) {
      return say('This process was recorded without stacks, so its holders are not known.');
    }
    if (place.row === null) return say('This file has no room for the holders of this stretch.');
    return [
      say('This file has the holders of the highest steps and of a spread of the others. ' +
          'For this one, run:'),
      element('pre', this.explainCommand('--step', process.steps.name(place.row))),
    ];
  }
}
