// The stacks that were live at a peak, outermost on top, each as wide as its bytes.

const FRAME_HEIGHT = 22;
const MOST_STACKS = 500;

function flameNode(frame, parent) {
  return {frame, parent, bytes: 0, count: 0, children: new Map()};
}

const remarkFrame = (title) => ({title, file: '', source: '', style: 'remark'});

function flameTree(rows, other, withLibraries) {
  const root = flameNode(remarkFrame('all'), null);
  const add = (node, {bytes, count}) => {
    for (; node !== null; node = node.parent) {
      node.bytes += bytes;
      node.count += count;
    }
  };
  for (const row of rows) {
    let node = root;
    for (const id of stackTable.frameIds(row.id, withLibraries)) {
      if (!node.children.has(id)) node.children.set(id, flameNode(stackTable.frame(id), node));
      node = node.children.get(id);
    }
    add(node, row);
  }
  if (other.bytes > 0) {
    root.children.set('other', flameNode(remarkFrame('other stacks'), root));
    add(root.children.get('other'), other);
  }
  return root;
}

function describeFrame({title, file, source}) {
  return [
    element('div.title', title),
    source === '' ? null : element('div', element('code', source)),
    file === '' ? null : element('div.faint', file),
  ];
}

function drawFlame(live, withLibraries) {
  const {rows, undescribed} = groupHolders(live, 'stack');
  const other = sumOf([...rows.slice(MOST_STACKS), undescribed]);
  const root = flameTree(rows.slice(0, MOST_STACKS), other, withLibraries);
  const zoomTo = (focus) => {
    const boxes = [];
    let height = 0;
    const addBox = (node, depth, left, width) => {
      const text = `${node.frame.title} · ${formatSize(node.bytes)}`;
      const box = button(`div.frame.${node.frame.style}`, text, () => zoomTo(node));
      box.classList.toggle('narrow', width < 0.06);
      Object.assign(box.style,
          {top: `${depth * FRAME_HEIGHT}px`, left: `${100 * left}%`, width: `${100 * width}%`});
      withTooltip(box,
          () => [...describeFrame(node.frame),
              tooltipRow(
                  `${formatShare(node.bytes / root.bytes)}, in ${counted(node.count, 'block')}`,
                  formatSize(node.bytes)),
      ]);
      height = Math.max(height, (depth + 1) * FRAME_HEIGHT);
      boxes.push(box);
      return box;
    };
    const callers = [];
    for (let node = focus.parent; node !== null; node = node.parent) callers.unshift(node);
    callers.forEach((node, depth) => addBox(node, depth, 0, 1).classList.add('above'));
    const waiting = [[focus, callers.length, 0]];
    for (const [node, depth, left] of waiting) {
      addBox(node, depth, left, node.bytes / focus.bytes);
      let childLeft = left;
      for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
        // Skip frames that are narrower than a pixel. Zooming in shows them.
        if (child.bytes / focus.bytes < 0.001) break;
        waiting.push([child, depth + 1, childLeft]);
        childLeft += child.bytes / focus.bytes;
      }
    }
    hideTooltip();
    fill(byId('flame'), boxes);
    byId('flame').style.height = `${height}px`;
  };
  zoomTo(root);
  const note = 'The smallest stacks are summed apart, so a frame may hold ' +
      `up to ${formatSize(other.bytes)} more than is shown.`;
  fill(byId('flame-note'), other.bytes > 0 ? note : null);
}
