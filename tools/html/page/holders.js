// The table of what was live, by line, layer, scope or role.

const FIRST_HOLDERS = 8;
const MORE_HOLDERS = 50;

function holderRow({bytes, count, role}, totalBytes, ...name) {
  return element('tr', [
    element('td.number', element('b', formatSize(bytes))),
    element('td', meter(bytes / totalBytes, role ?? 'blue')),
    element('td.number.faint', formatShare(bytes / totalBytes)),
    element('td.number.faint', formatCount(count)),
    element('td', ...name),
  ]);
}

// Attribution joins the parts of a label with two spaces. The label of a block that a trainer made
// ends in "under train.py:58", which goes on the second line, with the text of that source line.
function holderName({id, repeats, role}) {
  const {title, source} = stackTable.frame(id);
  const [place, ...parts] = title.split('  ');
  const under = parts.at(-1)?.startsWith('under ') ? `${parts.pop()} ` : null;
  if (repeats) parts.push(`(${repeats} alike)`);
  return [
    element('div', element('span.place', place),
        parts.flatMap((part) => [' ', element('span.part', part)])),
    element('div.aside', role === null ? null : [roleLabel(role), ' '], under,
        source === '' ? null : element('code', source)),
  ];
}

// A line on the largest holder of one of groupByRole's rows.
function largestOfRole({live, bytes}) {
  const [largest] = groupHolders(live, 'line').rows;
  if (!largest) return null;
  const title = stackTable.frame(largest.id).title.replaceAll('  ', ' ');
  const size = formatSize(largest.bytes);
  const text = `${size === formatSize(bytes) ? 'all' : size} from ${title}`;
  return withTooltip(element('div.aside', text), () => describeFrame(stackTable.frame(largest.id)));
}

function rowsByRole(live, totalBytes) {
  return groupByRole(live).map((row) => holderRow(row, totalBytes,
                                   element('span.place', roleTitle(row.role)), largestOfRole(row)));
}

// The last rows sum the holders that are not shown, so the rows always add up to the whole.
function rowsByCause(live, grouping, totalBytes, limit) {
  const {rows, undescribed} = groupHolders(live, grouping);
  const table = rows.slice(0, limit).map(
      (holder) => withTooltip(holderRow(holder, totalBytes, holderName(holder)),
          () => describeFrame(stackTable.frame(holder.id))));
  const rest = rows.slice(limit);
  if (rest.length > 0) {
    const showMore = () => drawHolders(live, grouping, limit + MORE_HOLDERS);
    table.push(holderRow({...sumOf(rest), role: hasRoles(live) ? 'other' : null}, totalBytes,
        button('button.link', counted(rest.length, 'other holder'), showMore)));
  }
  if (undescribed.bytes !== 0) {
    table.push(holderRow(undescribed, totalBytes,
        'small stacks that this file has no room for, and that may belong to the rows above'));
  }
  return table;
}

function drawHolders(live, grouping, limit = FIRST_HOLDERS) {
  const totalBytes = sumOf(live).bytes;
  const rows = grouping === 'role' ? rowsByRole(live, totalBytes) :
                                     rowsByCause(live, grouping, totalBytes, limit);
  const header = element('tr', element('th.number', 'size'), element('th'),
      element('th.number', 'share'), element('th.number', 'blocks'), element('th', 'holder'));
  fill(byId('holders'), element('thead', header), element('tbody', rows));
}
