// The selected step: its figures, its holders, and the controls that select another.

class StepDetail {
  constructor(view) {
    this.view = view;
    this.grouping = 'line';
    byId('library-frames').addEventListener('change', () => this.draw());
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
    input.setCustomValidity(steps.thinned ?
            `This file has no such step. If the run has, see: ${this.explainCommand(name)}` :
            'This report has no such step.');
    input.reportValidity();
  }

  explainCommand(stepName) {
    const {process, series} = this.view;
    const words = [report.run ?? process.trace, '--step', stepName, '--series', series];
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
        place.key === 'between' ? null :
                                  element('span', formatDuration(place.endNs - place.startNs)),
        place.marks.map((mark) => element('span', mark)));
    byId('previous').disabled = this.neighbour(-1) === null;
    byId('next').disabled = this.neighbour(1) === null;
    byId('go-to').hidden = byId('step-buttons').hidden = process.steps.count === 0;
    if (process.steps.count > 0) byId('go-to').placeholder = `go to ${process.steps.name(0)}`;
    this.drawCauses(peak);
  }

  drawCauses(peak) {
    const {process, place, series} = this.view;
    const holders = peak > 0 ? process.holdersAt(series, place, this.grouping) : null;
    byId('causes').hidden = holders === null;
    fill(byId('no-holders'), holders === null ? this.whyNoHolders(peak) : null);
    if (holders === null) return;
    fillChoice(byId('grouping-choice'), ['line', 'layer', 'scope'], this.grouping,
        (name) => `by ${name}`, (name) => {
          this.grouping = name;
          this.drawCauses(peak);
        });
    drawHolders(holders, peak);
    drawFlame(process.holdersAt(series, place, 'stack'), byId('library-frames').checked);
  }

  whyNoHolders(peak) {
    const {process, place, series} = this.view;
    const say = (text) => element('p.faint', text);
    if (process.series.get(series).sampled) return say('A sampled series has no holders.');
    if (peak <= 0) return say('Nothing was live.');
    if (process.holders === null) {
      return say('This process was recorded without stacks, so its holders are not known.');
    }
    if (place.row === null) return say('This file has no room for the holders of this stretch.');
    return [
      say('This file has the holders of the highest steps and of a spread of the others. ' +
          'For this one, run:'),
      element('pre', this.explainCommand(process.steps.name(place.row))),
    ];
  }
}
