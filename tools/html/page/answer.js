// Decorates the page's heading and remarks, whose text html.cc has already written, and draws what
// the peak or the failure was made of.

function emphasizeHeading() {
  const heading = document.querySelector('h1');
  const peak = /^(peak )(\S+ \S+)(.*)$/.exec(heading.textContent);
  if (peak) fill(heading, peak[1], element('b', peak[2]), peak[3]);
  const failure = /^(out of memory|killed by SIGKILL)(.*)$/.exec(heading.textContent);
  if (failure) fill(heading, element('b.bad', failure[1]), failure[2]);
}

// Draws bars of the true peak and of a sample at that step's end, and names the largest holder.
function drawGap(process, series) {
  const place = process.highestPlace(series);
  const {peak, end} = place.figures[series];
  const bar = (name, bytes, color) => [element('span', name), meter(bytes / peak, color),
      element('b', formatSize(bytes))];
  byId('gap').hidden = end === null;
  if (end !== null) {
    const mark = accuracyMark(process.series.get(series));
    fill(byId('gap'), bar(mark === '' ? 'true peak' : `peak${mark}`, peak, 'blue'),
        bar('end-of-step sample', end, 'orange'));
  }
  const [largest] = groupHolders(process.holdings.atPeak(series, place) ?? [], 'line').rows;
  if (largest) {
    byId('remarks').append(element('li',
        `the largest holder, with ${formatSize(largest.bytes)}: ${
            stackTable.frame(largest.id).title}`));
  }
}

function showMakeup(title, ...content) {
  byId('makeup').hidden = false;
  fill(byId('makeup'), element('h2', title), ...content);
}

function roleTable(live) {
  const totalBytes = sumOf(live).bytes;
  const rowOf = (row) => element('tr', element('td.number', element('b', formatSize(row.bytes))),
      element('td.number.faint', formatShare(row.bytes / totalBytes)),
      element('td', roleLabel(row.role)), element('td', largestOfRole(row)));
  return element('table', element('tbody', groupByRole(live).map(rowOf)));
}

// The heap has no roles, so for a job on the CPU this shows the peak of its tensors.
function drawPeakMakeup(process, headline) {
  for (const series of [headline, ...process.stepped]) {
    const live = process.holdings.atPeak(series, process.highestPlace(series)) ?? [];
    if (!hasRoles(live)) continue;
    const title = `What the peak${series === headline ? '' : ` of ${series}`} is made of`;
    const [bar, key] = makeup(live);
    return showMakeup(title, bar, byId('advice') ? roleTable(live) : key);
  }
}

// A bar of all that the process had on the card, then the request, and a mark at the card's size.
function cardBar(process, live) {
  const {series, bytes, requestBytes} = process.failure;
  const {device, kind} = process.series.get(series);
  // The host's memory and unified memory are not bounded by a card.
  const {ownedBytes, contextBytes} = kind === 'used' ? process.failure : {};
  const cardBytes = kind === 'used' ? process.cards[device] : undefined;
  const parts = [
    ...(hasRoles(live) ? roleParts(groupByRole(live)) : [{bytes, title: 'live', color: 'blue'}]),
    {bytes: (ownedBytes ?? bytes) - bytes, title: 'cached', color: 'grey', look: 'hatched'},
    {bytes: contextBytes ?? 0, title: 'contexts and code (sampled)', color: 'grey'},
    {bytes: requestBytes ?? 0, title: 'the request', color: 'red', look: 'hatched'},
  ].filter((part) => part.bytes > 0);
  const scaleBytes = Math.max(sumOf(parts).bytes, cardBytes ?? 0);
  const bar = stackedBar(parts, scaleBytes);
  if (cardBytes) {
    const mark = element('div.limit', element('span', `the card: ${formatSize(cardBytes)}`));
    mark.style.left = `${100 * cardBytes / scaleBytes}%`;
    mark.classList.toggle('early', cardBytes < scaleBytes / 4);
    bar.append(mark);
  }
  const entry = ({bytes: size, title, color, look}) =>
      element('span', colored(element(`span.swatch.${look ?? 'solid'}`), color), `${title} `,
          element('b', formatSize(size)));
  return [bar, element('div.key', parts.filter(({color}) => !ROLES.includes(color)).map(entry))];
}

function drawFailure(process) {
  const {live} = process.failureMoment;
  showMakeup('At that moment', cardBar(process, live), hasRoles(live) ? roleTable(live) : null);
}
