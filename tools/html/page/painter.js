// Draws marks on a chart's canvas. Positions are in pixels; x() and y() convert values to pixels.

class Painter {
  constructor(context, graph) {
    const {x, y, w, h} = graph.getArea();
    Object.assign(this, {context, left: x, right: x + w, top: y, bottom: y + h});
    this.colors = new Map();
    // dygraphs' own conversions are too slow to call for every step.
    [this.xRange, this.yRange] = [graph.xAxisRange(), graph.yAxisRange()];
    context.beginPath();
    context.rect(x, y, w, h);
    context.clip();
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    context.textBaseline = 'middle';
  }

  // The result is clamped near the plot, since a canvas loses precision far outside its bounds.
  x(value) {
    const share = (value - this.xRange[0]) / (this.xRange[1] - this.xRange[0]);
    return this.left + Math.min(Math.max(share, -10), 10) * (this.right - this.left);
  }

  y(bytes) {
    const share = (bytes - this.yRange[0]) / (this.yRange[1] - this.yRange[0]);
    return this.bottom - share * (this.bottom - this.top);
  }

  use(color, opacity = 1) {
    if (!this.colors.has(color)) this.colors.set(color, resolveColor(color));
    this.context.fillStyle = this.context.strokeStyle = this.colors.get(color);
    this.context.globalAlpha = opacity;
    return this;
  }

  box(left, right, top = this.top, bottom = this.bottom) {
    this.context.fillRect(left, top, right - left, bottom - top);
  }

  line(points, width, dashes = []) {
    const {context} = this;
    Object.assign(context, {lineWidth: width, lineJoin: 'round'});
    context.setLineDash(dashes);
    context.beginPath();
    for (const [x, y] of points) context.lineTo(x, y);
    context.stroke();
  }

  dot(x, y, radius) {
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  ring(x, y, color) {
    this.use(color).dot(x, y, 4.5);
    this.use('card').dot(x, y, 2.5);
  }

  textWidth(text) {
    return this.context.measureText(text).width;
  }

  text(text, x, y) {
    this.context.fillText(text, x, y);
  }

  // Text on a patch of the background, right of `x`, or left of `otherX` if there is no room.
  tag(text, color, x, y, otherX = x) {
    const width = this.textWidth(text) + 8;
    const left = x + 5 + width > this.right ? Math.max(otherX - 5 - width, this.left) : x + 5;
    this.use('card', 0.9).box(left, left + width, y - 8, y + 8);
    this.use(color).text(text, left + 4, y + 0.5);
  }

  // Draws the samples at steps' ends as dots, or only as a line if the dots would be too many.
  samples(points) {
    const spacing = (points.at(-1)?.[0] - points[0]?.[0]) / (points.length - 1);
    if (spacing < 4) {
      this.use('orange').line(extremesOfEachPixel(points), 1.5);
      if (points.at(-1)[0] - points[0][0] > 4) return;
      points = points.slice(-1);
    }
    this.use('orange').line(points, 1, [3, 3]);
    const radius = spacing < 12 ? 2 : 3.5;
    for (const [x, y] of points) {
      this.use('card').dot(x, y, radius + 1);
      this.use('orange').dot(x, y, radius);
    }
  }
}

function extremesOfEachPixel(points) {
  const kept = [];
  for (let i = 0; i < points.length;) {
    const x = Math.round(points[i][0]);
    let [low, high] = [Infinity, -Infinity];
    for (; i < points.length && Math.round(points[i][0]) === x; ++i) {
      low = Math.min(low, points[i][1]);
      high = Math.max(high, points[i][1]);
    }
    kept.push([x, low], [x, high], [x, points[i - 1][1]]);
  }
  return kept;
}
