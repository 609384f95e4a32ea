// A panel for one device at a time, and one for the host.

class Timeline {
  constructor(view) {
    this.view = view;
    this.panels = [];
    byId('zoom-all').addEventListener('click', () => view.showAll());
    byId('zoom-steps').addEventListener('click', () => view.showAllSteps());
    byId('zoom-selected').addEventListener('click', () => view.showSelected());
  }

  rebuild(chosenDevice) {
    const {process} = this.view;
    const deviceOf = (name) => process.series.get(name).device;
    const all =
        new Set([this.view.series, ...process.stepped, ...process.series.keys()].map(deviceOf));
    const devices = [...all].filter((device) => device !== 'host');
    const device = chosenDevice ?? devices[0];
    const shown = [device, 'host'].filter((one) => all.has(one));
    for (const panel of this.panels) panel.chart.destroy();
    const heights = shown.length > 1 ? [320, 110] : [320];
    this.panels = shown.map((one, i) => new TimelinePanel(this.view, one, heights[i]));
    fill(byId('panels'), this.panels.map((panel) => panel.root));
    devices.sort((a, b) => a.localeCompare(b, 'en', {numeric: true}));
    fillChoice(byId('device-choice'), devices, device, String, (one) => this.chooseDevice(one));
    byId('device-choice').hidden = devices.length < 2;
    byId('zoom-steps').disabled = process.steps.count === 0;
  }

  follow(series) {
    const {device} = this.view.process.series.get(series);
    if (!this.panels.some((panel) => panel.device === device)) this.rebuild();
    for (const panel of this.panels) panel.follow(series);
  }

  chooseDevice(device) {
    const {view} = this;
    const series = view.process.stepped.find((name) => name.startsWith(`${device}.`));
    this.rebuild(device);
    view.select(view.place, series);
  }

  draw() {
    for (const panel of this.panels) panel.draw();
    const {times, process: {timeline: {bucketNs}, steps, spanNs, summarySinceNs}} = this.view;
    byId('zoom-all').setAttribute('aria-pressed', times[1] - times[0] >= spanNs[1] - spanNs[0]);
    const isCoarse = bucketNs > 4 * (times[1] - times[0]) / this.panels[0].chart.width;
    const notes = [];
    if (summarySinceNs !== undefined) {
      const since = summarySinceNs > 0 ? ` from ${formatDuration(summarySinceNs)} on` : '';
      notes.push(element('b', `This is a summary${since}: `),
          'the curves only join each step\'s peak and end, and do not show how long a level ' +
              'lasted. ');
    }
    if (bucketNs > 1 && isCoarse) {
      notes.push(element('b', 'Zoomed in past the curves\' detail: '),
          `of each ${
              formatDuration(bucketNs)} they keep only the highest, lowest and last level. ` +
              'The steps\' peaks (dotted) and samples are not affected. ');
    }
    if (steps.thinned) notes.push('Only the steps of the chart below have a band and a sample. ');
    if (report.narrowedByPhase) {
      notes.push('The curves also cover the time between the chosen phases.');
    }
    fill(byId('timeline-note'), notes);
  }
}
