// Saves a chart as SVG, PNG or CSV.

// A spreadsheet would run text that starts like a formula.
function csvCell(value) {
  if (typeof value !== 'string') return value ?? '';
  return `"${(/^\s*[=+\-@]/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

function chartAsCsv(plot) {
  const rows = plot.series.flatMap((series) => series.marks.map((mark) => (
    [series.name, plot.x.levels[mark.x] ?? mark.x, mark.y, mark.low, mark.high, mark.note])));
  return [['series', plot.x.title, plot.y.title, 'low', 'high', 'note'], ...rows].map((row) => `${row.map(csvCell).join(',')}\r\n`).join('');
}

// From where Chart.js has put everything, so it looks as the page does.
function chartAsSvg(plot, chart) {
  const { scales, chartArea: area } = chart;
  const bars = plot.kind === 'bars';
  const make = (name, attributes, text = '') => {
    const made = document.createElementNS('http://www.w3.org/2000/svg', name);
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.textContent = String(text).replace(/[\u0000-\u001f\ufffe\uffff]/g, ' ');  // XML has no way to write these
    return made;
  };
  const svg = make('svg', { width: chart.width, height: chart.height, viewBox: `0 0 ${chart.width} ${chart.height}`, 'font-family': 'sans-serif', 'font-size': 12 });
  const add = (...parts) => svg.appendChild(make(...parts));
  const line = (x1, y1, x2, y2, stroke, more) => add('line', { x1, y1, x2, y2, stroke, ...more });
  const write = (text, x, y, anchor, more) => add('text', { x, y, fill: themed('faint'), 'text-anchor': anchor, ...more }, text);
  add('rect', { width: '100%', height: '100%', fill: themed('panel') });
  for (const scale of [scales.x, scales.y]) {
    const across = scale === scales.x;
    scale.ticks.forEach((tick, at) => {
      const place = scale.getPixelForTick(at);
      if (across) line(place, area.top, place, area.bottom, themed('rule'));
      else if (!bars) line(area.left, place, area.right, place, themed('rule'));
      if (across) write(tick.label, place, area.bottom + 20, 'middle');
      else write(tick.label, area.left - 10, place + 4, 'end');
    });
    if (across) write(scale.options.title.text, (area.left + area.right) / 2, scale.bottom - 6, 'middle');
    else write(scale.options.title.text, 0, 0, 'middle', { transform: `translate(14 ${(area.top + area.bottom) / 2}) rotate(-90)` });
  }
  plot.rules.map((rule) => scales.x.getPixelForValue(rule)).forEach((x, at) => {
    line(x, area.top, x, area.bottom, themed('ink'), { 'stroke-dasharray': '4 4' });
    write(plot.ruleLabels[at], x + 3, area.bottom - 6, 'start');
  });
  chart.data.datasets.forEach((series, index) => {
    const colour = series.borderColor;
    const box = chart.legend.options.display && chart.legend.legendHitBoxes[index];
    if (box) {
      add('circle', { cx: box.left + 4, cy: box.top + box.height / 2, r: 4, fill: colour });
      write(series.label, box.left + 14, box.top + box.height / 2 + 4, 'start');
    }
    if (!chart.isDatasetVisible(index)) return;
    const drawn = chart.getDatasetMeta(index).data;
    if (series.showLine) add('polyline', { points: drawn.map(({ x, y }) => `${x},${y}`).join(' '), fill: 'none', stroke: colour, 'stroke-width': 2, 'stroke-dasharray': series.borderDash.join(' ') || 'none' });
    series.marks.forEach((mark, at) => {
      if (!mark) return;
      const { x, y, base, height } = drawn[at];
      if (bars) add('rect', { x: Math.min(x, base), y: y - height / 2, width: Math.abs(x - base), height, fill: colour });
      else add('circle', { cx: x, cy: y, r: series.pointRadius, fill: series.pointBackgroundColor.replace('transparent', 'none'), stroke: colour });
      if (!('low' in mark)) return;
      const [low, high] = [mark.low, mark.high].map((value) => scales[bars ? 'x' : 'y'].getPixelForValue(value));
      if (bars) line(low, y, high, y, themed('ink'));
      else line(x, low, x, high, colour);
    });
  });
  for (const { text, x, y } of placedLabels(chart)) write(text, x, y, 'start', { fill: themed('ink') });
  return new XMLSerializer().serializeToString(svg);
}

function chartAsPng(chart) {
  const copy = Object.assign(element('canvas'), { width: chart.canvas.width, height: chart.canvas.height });
  const context = copy.getContext('2d');
  context.fillStyle = themed('panel');
  context.fillRect(0, 0, copy.width, copy.height);
  context.drawImage(chart.canvas, 0, 0);
  return new Promise((resolve) => { copy.toBlob(resolve); });
}

function offerDownloads(figure, plot, chart) {
  const name = figure.querySelector('canvas').ariaLabel.replace(/[^\w.]+/g, '-').slice(0, 80);
  const makers = { SVG: () => chartAsSvg(plot, chart), PNG: () => chartAsPng(chart), CSV: () => chartAsCsv(plot) };
  const buttons = Object.entries(makers).map(([kind, make]) => Object.assign(element('button', kind), {
    type: 'button',
    ariaLabel: `Download as ${kind}`,
    async onclick() {
      const href = URL.createObjectURL(new Blob([await make()]));
      Object.assign(element('a'), { href, download: `${name}.${kind.toLowerCase()}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    },
  }));
  figure.querySelector('.save')?.remove();
  figure.append(Object.assign(element('div', ...buttons), { className: 'save' }));
}
