// A dygraphs chart of sizes that can be zoomed, panned and clicked. Its owner keeps the visible
// range, so that several charts can share one, and hands over only what that range shows.

// How near a spike the pointer must be to select it.
const REACH_PIXELS = 5;
// The room for labels above the highest value, and for the axis below the plot.
const HEADROOM_PIXELS = 22;
const AXIS_PIXELS = 18;

class Chart {
  // `handlers` has onRange(range), onReset(), onClick(x, reach, y), and describe(x, reach),
  // which returns a tooltip's content. `reach` is REACH_PIXELS in units of x.
  constructor(height, handlers) {
    this.height = height;
    this.handlers = handlers;
    this.plot = element('div');
    this.brush = Object.assign(element('div.brush'), {hidden: true});
    this.cursor = Object.assign(element('div.cursor'), {hidden: true});
    this.root = element('div.chart', this.plot, this.cursor, this.brush);
    this.graph = null;
    this.drag = null;
    this.root.addEventListener('pointerdown', (event) => this.press(event));
    this.root.addEventListener('pointermove', (event) => this.move(event));
    this.root.addEventListener('pointerup', (event) => this.release(event));
    this.root.addEventListener('pointercancel', () => this.endDrag());
    this.root.addEventListener('pointerleave', () => this.leave());
    this.root.addEventListener('dblclick', () => handlers.onReset());
    this.root.addEventListener('wheel', (event) => this.wheel(event), {passive: false});
  }

  get width() {
    return this.root.clientWidth;
  }

  // Each of `rows` is an x and a value for each of `lines`, which are dygraphs series options.
  // `below` and `above` paint on either side of the lines.
  draw({range, valueRange, ticker, lines = [], rows = range.map((x) => [x]), below, above}) {
    this.range = range;
    const paint = (context, graph, painter) => {
      context.save();
      painter(new Painter(context, graph));
      context.restore();
    };
    const overlay = {plotter: ({drawingContext, dygraph}) => paint(drawingContext, dygraph, above)};
    const series = [...lines, {fillGraph: false, ...overlay}];
    const labels = series.map((unused, i) => `series ${i}`);
    const extent = Math.max(valueRange[1] - valueRange[0], 1);
    const top = valueRange[0] + extent / (1 - HEADROOM_PIXELS / (this.height - AXIS_PIXELS));
    const widestTick = sizeTicks(valueRange[0], top, this.height).at(-1)?.label ?? '';
    const data = rows.map((row) => [...row, 0]);
    const options = {
      labels: ['x', ...labels],
      series: Object.fromEntries(labels.map((label, i) => [label, series[i]])),
      dateWindow: range,
      valueRange: [valueRange[0], top],
      underlayCallback: (context, area, graph) => paint(context, graph, below),
      axisLineColor: resolveColor('rule'),
      // The grid is translucent, since it lies on top of the roles' bands.
      gridLineColor: `${resolveColor('grey')}30`,
      axes: {
        x: {ticker, drawGrid: false, axisLabelWidth: 100},
        y: {ticker: sizeTicks, axisLabelWidth: Math.max(62, 7 * widestTick.length)},
      },
    };
    if (this.graph === null) {
      this.plot.style.cssText = `width: 100%; height: ${this.height}px`;
      this.graph = new Dygraph(this.plot, data, {
        ...options,
        interactionModel: {},
        legend: 'never',
        showLabelsOnHighlight: false,
        highlightCircleSize: 0,
        drawHighlightPointCallback: () => {},
        axisLabelFontSize: 11,
        xAxisHeight: AXIS_PIXELS,
        gridLineWidth: 1,
        stepPlot: true,
        fillAlpha: 0.16,
      });
    } else {
      this.graph.updateOptions({...options, file: data});
    }
  }

  destroy() {
    this.graph?.destroy();
  }

  pixelOf(event) {
    const {x, w} = this.graph.getArea();
    return Math.min(Math.max(event.clientX - this.root.getBoundingClientRect().left, x), x + w);
  }

  get unitsPerPixel() {
    return (this.range[1] - this.range[0]) / this.graph.getArea().w;
  }

  showMarker(marker, left, width) {
    marker.hidden = false;
    Object.assign(marker.style,
        {left: `${left}px`, width: `${width}px`, height: `${this.graph.getArea().h}px`});
  }

  press(event) {
    if (event.button !== 0) return;
    this.root.setPointerCapture(event.pointerId);
    this.drag = {pixel: this.pixelOf(event), range: this.range, pans: event.shiftKey};
  }

  move(event) {
    const pixel = this.pixelOf(event);
    if (this.drag === null) {
      const x = this.graph.toDataXCoord(pixel);
      const content = this.handlers.describe(x, REACH_PIXELS * this.unitsPerPixel);
      this.showMarker(this.cursor, pixel, 1);
      if (content.length > 0)
        showTooltip(event, content);
      else
        hideTooltip();
      return;
    }
    this.leave();
    if (this.drag.pans) {
      const shift = (this.drag.pixel - pixel) * this.unitsPerPixel;
      this.handlers.onRange(this.drag.range.map((x) => x + shift));
    } else {
      this.showMarker(
          this.brush, Math.min(pixel, this.drag.pixel), Math.abs(pixel - this.drag.pixel));
    }
  }

  release(event) {
    const {drag} = this;
    this.endDrag();
    if (drag === null || drag.pans) return;
    const pixels = [drag.pixel, this.pixelOf(event)].sort((a, b) => a - b);
    const range = pixels.map((pixel) => this.graph.toDataXCoord(pixel));
    if (pixels[1] - pixels[0] > REACH_PIXELS) {
      this.handlers.onRange(range);
    } else {
      const y = this.graph.toDataYCoord(event.clientY - this.root.getBoundingClientRect().top);
      this.handlers.onClick(range[0], REACH_PIXELS * this.unitsPerPixel, y);
    }
  }

  endDrag() {
    this.drag = null;
    this.brush.hidden = true;
  }

  leave() {
    this.cursor.hidden = true;
    hideTooltip();
  }

  // A pinch on a touchpad arrives as the wheel with Ctrl. The wheel alone scrolls the page.
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const centre = this.graph.toDataXCoord(this.pixelOf(event));
    const scale = Math.exp(Math.min(Math.max(event.deltaY, -40), 40) / 100);
    this.handlers.onRange(this.range.map((x) => centre + (x - centre) * scale));
  }
}

// Moves a range inside `limits`, and widens it to `leastWidth` if there is room.
function confine([from, to], limits, leastWidth) {
  const width = Math.min(Math.max(to - from, leastWidth), limits[1] - limits[0]);
  const start = Math.min(Math.max((from + to - width) / 2, limits[0]), limits[1] - width);
  return [start, start + width];
}
