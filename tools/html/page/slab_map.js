// A map of the pool's slabs when memory ran out, with the failed request on the same scale. The
// slabs follow each other like words in a paragraph, the largest first.

const SLAB_ROW_PIXELS = 18;
const SLAB_GAP_PIXELS = 6;
// What a piece is if it has no holder. tools/html/failure_data.cc has the same numbers.
const FREE_PIECE = -1;
const GRAPH_PIECE = -2;

class SlabMap {
  constructor(process) {
    this.failure = process.failure;
    const {pieceCount, size, holder} = mapValues(this.failure.slabs, unpack);
    const pieces = size.map((bytes, i) => holder[i] >= 0 ?
            process.holdings.holding(holder[i], bytes, 1) :
            {bytes, isFree: holder[i] === FREE_PIECE, isForGraphs: holder[i] === GRAPH_PIECE});
    this.hasRoles = hasRoles(pieces);
    let next = 0;
    this.slabs = pieceCount.map((count) => {
      const own = pieces.slice(next, next += count);
      return {pieces: own, bytes: sumOf(own).bytes};
    });
    this.canvas = byId('slab-map');
    this.canvas.addEventListener('pointerleave', hideTooltip);
    this.canvas.addEventListener('pointermove', (event) => this.hover(event));
    byId('slabs').hidden = false;
    this.drawWords(pieces);
    this.draw();
  }

  colorOf(piece) {
    if (piece.isFree) return 'free';
    if (piece.isForGraphs) return 'olive';
    return this.hasRoles ? piece.role : 'blue';
  }

  titleOf(piece) {
    if (piece.isFree) return 'free';
    if (piece.isForGraphs) return 'set aside for CUDA graphs';
    return this.hasRoles ? roleTitle(piece.role) : 'in use';
  }

  drawWords(pieces) {
    const {omittedSlabs, requestBytes, isFragmentation} = this.failure;
    const free = largestFirst(pieces.filter(({isFree}) => isFree));
    const size = (bytes) => element('b', formatSize(bytes));
    const words =
        [`${counted(this.slabs.length, 'slab')} of `, size(sumOf(pieces).bytes), ', with '];
    if (free.length === 0) {
      words.push('nothing free.');
    } else {
      words.push(size(sumOf(free).bytes), ` free in ${counted(free.length, 'piece')} of up to `,
          size(free[0].bytes), '.');
    }
    if (isFragmentation) words.push(' That is enough for the request, but it needs one piece.');
    if (omittedSlabs > 0) words.push(` This file has no room for ${omittedSlabs} smaller slabs.`);
    fill(byId('slab-figures'), words);
    const kinds = groupsOf(pieces, (piece) => this.titleOf(piece)).map(([first]) => first);
    const order = ({role}) => (role ? ROLES.indexOf(role) : ROLES.length);
    fill(byId('slab-legend'),
        kinds.sort((a, b) => order(a) - order(b))
            .map((piece) => element('span', swatch(this.colorOf(piece)), this.titleOf(piece))));
    byId('slab-request').hidden = requestBytes === null;
  }

  // Gives each slab its boxes: one, or more if it is longer than a row.
  layOut(width) {
    const totalBytes = sumOf(this.slabs).bytes;
    // A row has room for the request and for the largest slab, unless that slab is most of the
    // pool.
    const largestBytes = this.slabs[0].bytes <= totalBytes / 3 ? this.slabs[0].bytes : 0;
    const requestBytes = Math.min(this.failure.requestBytes ?? 0, totalBytes);
    const rowBytes = Math.max(totalBytes / 8, largestBytes, requestBytes);
    this.pixelsPerByte = width / rowBytes;
    this.rows = [[]];
    let x = 0;
    const breakRow = () => {
      this.rows.push([]);
      x = 0;
    };
    for (const slab of this.slabs) {
      const slabWidth = slab.bytes * this.pixelsPerByte;
      if (x > 0 && x + slabWidth > width + 1e-6) breakRow();
      for (const piece of slab.pieces) {
        for (let left = piece.bytes * this.pixelsPerByte; left > 1e-6;) {
          if (x >= width - 1e-6) breakRow();
          const taken = Math.min(left, width - x);
          this.rows.at(-1).push({x, width: taken, piece, slab});
          x += taken;
          left -= taken;
        }
      }
      x += Math.min(SLAB_GAP_PIXELS, slabWidth / 2);
    }
  }

  draw() {
    const {canvas} = this;
    const width = canvas.parentElement.clientWidth;
    this.layOut(width);
    const height = this.rows.length * (SLAB_ROW_PIXELS + SLAB_GAP_PIXELS);
    Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
    canvas.style.cssText = `width: ${width}px; height: ${height}px`;
    const context = canvas.getContext('2d');
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    Object.assign(context, {textAlign: 'center', textBaseline: 'middle'});
    const colors = Object.fromEntries([...ROLES, 'free', 'olive', 'blue', 'card', 'red'].map(
        (name) => [name, resolveColor(name)]));
    this.rows.forEach((row, number) => {
      const y = number * (SLAB_ROW_PIXELS + SLAB_GAP_PIXELS);
      for (const box of row) this.paint(context, colors, box, y);
    });

    const {requestBytes} = this.failure;
    if (requestBytes === null) return;
    const share = requestBytes * this.pixelsPerByte / width;
    byId('slab-request').firstElementChild.style.width = `${100 * Math.min(share, 1)}%`;
    fill(byId('slab-request').lastElementChild, `the request: ${formatSize(requestBytes)}`,
        share > 1.001 ? ', which is more than all the slabs' : null);
  }

  paint(context, colors, {x, width, piece}, y) {
    context.fillStyle = colors[this.colorOf(piece)];
    context.fillRect(x, y, width, SLAB_ROW_PIXELS);
    if (width < 4) return;
    if (!piece.isFree) {
      // A faint seam tells neighbouring blocks apart, and a full gap tells slabs apart.
      context.fillStyle = `${colors.card}80`;
      context.fillRect(x + width - 1, y, 1, SLAB_ROW_PIXELS);
      return;
    }
    context.fillStyle = context.strokeStyle = colors.red;
    context.strokeRect(x + 0.5, y + 0.5, width - 1, SLAB_ROW_PIXELS - 1);
    const text = formatSize(piece.bytes);
    if (context.measureText(text).width + 6 < width) {
      context.fillText(text, x + width / 2, y + SLAB_ROW_PIXELS / 2 + 1);
    }
  }

  hover(event) {
    const row = this.rows[Math.floor(event.offsetY / (SLAB_ROW_PIXELS + SLAB_GAP_PIXELS))];
    const box = row?.find(({x, width}) => x <= event.offsetX && event.offsetX < x + width);
    if (!box) return hideTooltip();
    const {piece, slab} = box;
    showTooltip(event, [
      tooltipRow([swatch(this.colorOf(piece)), this.titleOf(piece)], formatSize(piece.bytes)),
      ...(piece.line >= 0 ? describeFrame(stackTable.frame(piece.line)) : []),
      element('div.faint', `in a slab of ${formatSize(slab.bytes)}`),
    ]);
  }
}
