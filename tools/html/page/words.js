// How single values are spelled. Sizes follow tools/writers/words.cc.

const BINARY_UNITS = ['B', 'KiB', 'MiB', 'GiB'].map((name, i) => ({name, bytes: 1024 ** i}));

// The unit that --unit named, or else the largest unit that fits.
function unitFor(bytes) {
  if (report.unit.bytes !== 0) return report.unit;
  const fits = (unit) => Math.abs(bytes) >= unit.bytes - Math.floor(unit.bytes / (1024 * 20));
  return BINARY_UNITS.findLast(fits) ?? BINARY_UNITS[0];
}

// Like toFixed, but rounds a tie to the even digit as printf does, to match the text report.
function printfFixed(value, decimals) {
  const isTie = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  if (!isTie) return value.toFixed(decimals);
  return (2 * Math.round(value * 10 ** decimals / 2) / 10 ** decimals).toFixed(decimals);
}

function formatSize(bytes) {
  const unit = unitFor(bytes);
  if (unit.bytes === 1) return `${bytes} B`;
  const decimals = report.unit.bytes === 0 && unit.name !== 'GiB' ? 1 : 2;
  return `${printfFixed(bytes / unit.bytes, decimals)} ${unit.name}`;
}

// ' (approximate)', ' (sampled)' or nothing.
const accuracyMark = (series) => series.label.slice(series.name.length);

const formatCount = (count) => count.toLocaleString('en-US');

const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

function formatShare(share) {
  return share > 0 && share < 0.001 ? '<0.1%' : `${(100 * share).toFixed(1)}%`;
}

const TIME_UNITS = [['ns', 1], ['µs', 1e3], ['ms', 1e6], ['s', 1e9]];

function timeUnitFor(ns) {
  return TIME_UNITS.findLast(([, size]) => ns >= size) ?? TIME_UNITS[0];
}

function formatDuration(ns) {
  const [name, size] = timeUnitFor(ns);
  return `${Number((ns / size).toPrecision(3))} ${name}`;
}

// A time since the process began, with enough digits to resolve `precisionNs`. The unit depends on
// `endNs`, the end of the axis, so that all labels of an axis share it.
function formatTime(ns, precisionNs, endNs) {
  const [name, size] = timeUnitFor(endNs);
  const decimals = Math.max(0, Math.ceil(Math.log10(size / Math.max(precisionNs, 1)) - 1e-9));
  if (endNs < 600e9) return `${(ns / size).toFixed(decimals)} ${name}`;
  const seconds = Number((ns / 1e9).toFixed(decimals));
  const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, '0');
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals > 0 ? decimals + 3 : 2, '0');
  return `${Math.floor(seconds / 3600)}:${minutes}:${rest}`;
}

// A time as `explain --at` takes it, to the nanosecond.
const secondsArgument = (ns) => `${(ns / 1e9).toFixed(9).replace(/\.?0+$/, '')}s`;

function shellWord(word) {
  return /^[\w/.+:@,-]+$/.test(word) ? word : `'${word.replaceAll('\'', '\'\\\'\'')}'`;
}

function processTitle(process) {
  const prefix = process.role === 'main' ? '' : `${process.role} `;
  return `${process.rank === null ? '' : `rank ${process.rank}: `}${prefix}${process.label}`;
}
