// Builds elements. Strings only become text nodes, so the traced program's text cannot inject HTML.

const byId = (id) => document.getElementById(id);

// `spec` is a tag with its classes, such as 'td.number'. Children that are null are left out.
function element(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const made = document.createElement(tag);
  made.classList.add(...classes);
  fill(made, ...children);
  return made;
}

function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter((child) => child !== null));
}

function button(spec, content, onClick) {
  const made = element(spec, content);
  made.addEventListener('click', onClick);
  return made;
}

// Fills `parent` with a button for each of `values`. The button of `chosen` is pressed.
function fillChoice(parent, values, chosen, labelOf, onChoose) {
  fill(parent, values.map((value) => {
    const made = button('button', labelOf(value), () => onChoose(value));
    made.setAttribute('aria-pressed', value === chosen);
    return made;
  }));
}

// Colours are named by style.css's variables, so that they follow the theme.
function colored(made, color) {
  made.style.setProperty('--color', `var(--${color})`);
  return made;
}

const resolveColor = (color) =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${color}`).trim();

const swatch = (color) => colored(element('span.swatch'), color);

function meter(share, color) {
  const filled = colored(element('div'), color);
  filled.style.width = `${100 * Math.max(share || 0, 0)}%`;
  return element('div.meter', filled);
}

const tooltipRow = (name, value) => element('div.row', element('span', name), element('b', value));

function showTooltip(event, children) {
  const tooltip = byId('tooltip');
  fill(tooltip, children);
  tooltip.hidden = false;
  tooltip.style.left = '0';
  const beside = (at, size, limit) =>
      Math.max(0, at + 16 + size > limit ? at - 16 - size : at + 16);
  const {clientWidth, clientHeight} = document.documentElement;
  tooltip.style.top = `${beside(event.clientY, tooltip.offsetHeight, clientHeight)}px`;
  tooltip.style.left = `${beside(event.clientX, tooltip.offsetWidth, clientWidth)}px`;
}

function hideTooltip() {
  byId('tooltip').hidden = true;
}

// `describe` gives the tooltip's content.
function withTooltip(made, describe) {
  made.addEventListener('pointermove', (event) => showTooltip(event, describe()));
  made.addEventListener('pointerleave', hideTooltip);
  return made;
}
