const FIRST_HOLDERS = 8;

function holderRow({bytes, count}, totalBytes, ...name) {
  return element('tr', [
    element('td.number', element('b', formatSize(bytes))),
    element('td', meter(bytes / totalBytes, 'blue')),
    element('td.number.faint', formatShare(bytes / totalBytes)),
    element('td.number.faint', formatCount(count)),
    element('td', ...name),
  ]);
}

// Attribution joins the parts of a label with two spaces.
function holderName(frame) {
  const [place, ...parts] = frame.title.split('  ');
  return element('div', element('span.place', place),
      parts.flatMap((part) => [' ', element('span.part', part)]));
}

// The rows always add up to the peak: the last row sums the holders that are not shown.
function drawHolders(holders, totalBytes, limit = FIRST_HOLDERS) {
  const {rows, other} = holders;
  const table = rows.slice(0, limit).map((holder) => {
    const frame = stackTable.frame(holder.id);
    const row = holderRow(holder, totalBytes, holderName(frame),
        frame.source === '' ? null : element('code', frame.source));
    row.addEventListener('pointermove', (event) => showTooltip(event, describeFrame(frame)));
    row.addEventListener('pointerleave', hideTooltip);
    return row;
  });
  const unshown = rows.slice(limit);
  const rest = unshown.reduce((sum, {bytes,
    count}) => ({holders: sum.holders + 1, bytes: sum.bytes + bytes, count: sum.count + count}),
      other);
  if (rest.holders > 0) {
    const text = counted(rest.holders, 'other holder');
    table.push(holderRow(rest, totalBytes,
        unshown.length === 0 ?
            text :
            button('button.link', text, () => drawHolders(holders, totalBytes, Infinity))));
  }
  const header = element('tr', element('th.number', 'size'), element('th'),
      element('th.number', 'share'), element('th.number', 'blocks'), element('th', 'holder'));
  fill(byId('holders'), element('thead', header), element('tbody', table));
}
