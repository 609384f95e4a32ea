// How the roles of blocks are named, coloured and ordered.

// From the bottom of a stacked chart up: what lasts comes first, so that it forms a level base.
const ROLES = [
  'parameters',
  'buffers',
  'optimizer_state',
  'communication',
  'workspace',
  'other',
  'gradients',
  'kv_cache',
  'inputs',
  'activations',
  'temporaries',
];

const roleTitle = (role) => (role === 'kv_cache' ? 'KV cache' : role.replace('_', ' '));

// style.css has a colour of each role's name.
const roleLabel = (role) => element('span.role', swatch(role), roleTitle(role));

// A bar of `parts`, each with `bytes`, a `title` and a `color`. Its whole width is `scaleBytes`.
function stackedBar(parts, scaleBytes) {
  return element('div.stacked', parts.filter(({bytes}) => bytes > 0).map((part) => {
    const box = colored(element(`div.${part.look ?? 'solid'}`), part.color);
    box.style.width = `${100 * part.bytes / scaleBytes}%`;
    withTooltip(box, () => [tooltipRow(part.title, formatSize(part.bytes))]);
    return box;
  }));
}

// The parts of a stackedBar for the rows of groupByRole.
const roleParts = (rows) =>
    rows.map(({role, bytes}) => ({bytes, title: roleTitle(role), color: role}));

// A bar and a legend of what some live blocks are for.
function makeup(live) {
  const rows = groupByRole(live);
  const totalBytes = sumOf(rows).bytes;
  const entry = ({role, bytes}) => element('span', roleLabel(role), ' ',
      element('b', formatSize(bytes)), ' ', element('span.faint', formatShare(bytes / totalBytes)));
  return [stackedBar(roleParts(rows), totalBytes), element('div.key', rows.map(entry))];
}

// Paints a series as a band for each role. Each column of pixels shows its highest moment.
function paintRoles(painter, series, [from, to]) {
  const columns = Math.round(painter.right - painter.left);
  // Runs of columns that show the same point of the curve.
  const runs = [];
  let next = countUpTo(series.timeNs, from);
  for (let column = 0; column < columns; ++column) {
    const endNs = from + (column + 1) * (to - from) / columns;
    let point = next - 1;
    for (; series.timeNs[next] <= endNs; ++next) {
      if (point < 0 || series.bytes[next] > series.bytes[point]) point = next;
    }
    if (point >= 0 && runs.at(-1)?.point !== point) {
      runs.push({point, x: painter.left + column, bytes: 0});
    }
  }
  const paintBand = (color, opacity, topOf) => {
    runs.forEach((run, i) => {
      const top = topOf(run);
      if (top <= run.bytes) return;
      painter.use(color, opacity)
          .box(run.x, runs[i + 1]?.x ?? painter.right, Math.round(painter.y(top)),
              Math.round(painter.y(run.bytes)));
      run.bytes = top;
    });
  };
  for (const [role, levels] of series.roles) {
    paintBand(role, 0.9, (run) => run.bytes + levels[run.point]);
  }
  // Where the trace is a summary, the level is known and its roles are not.
  paintBand('blue', 0.25, (run) => series.bytes[run.point]);
  // Without an outline, a spike of one pixel in a pale colour would be easy to miss.
  const outline = runs.flatMap(
      ({x, bytes},
          i) => [[x, painter.y(bytes)], [runs[i + 1]?.x ?? painter.right, painter.y(bytes)]]);
  painter.use('blue').line(outline, 1);
}
