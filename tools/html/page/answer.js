// Decorates the page's heading and remarks, whose text html.cc has already written.

function emphasizePeak() {
  const heading = document.querySelector('h1');
  const parts = /^(peak )(\S+ \S+)(.*)$/.exec(heading.textContent);
  if (parts) fill(heading, parts[1], element('b', parts[2]), parts[3]);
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
  const largest = process.holdersAt(series, place, 'line')?.rows[0];
  if (largest) {
    byId('remarks').append(element('li',
        `the largest holder, with ${formatSize(largest.bytes)}: ${
            stackTable.frame(largest.id).title}`));
  }
}
