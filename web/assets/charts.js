// Draws the charts that web/plot.cpp describes. Numbers arrive in the units of their axes.

const SHAPES = ['circle', 'triangle', 'rect', 'rectRot'];
const DASHES = [[], [7, 3], [2, 3], [9, 3, 2, 3]];
const COLOURS = 7;

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const shown = (number) => Number(number.toPrecision(4)).toLocaleString('en-US', { maximumFractionDigits: 12 });
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const placeOn = (axis, x) => axis.levels[x] ?? (Number.isInteger(x) ? String(x) : shown(x));
const linkTo = (address) => (document.querySelector('.report') ? document.getElementById(address) && `#${address}` : address);

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

// A band between neighbours that both have an interval, a whisker on each mark, and the upright rules.
function intervalsPlugin(plot) {
  const eachSeries = (chart, draw) => chart.data.datasets.forEach((series, index) => {
    if (chart.isDatasetVisible(index)) draw(series, chart.getDatasetMeta(index).data);
  });
  const trace = (context, corners) => {
    context.beginPath();
    corners.forEach(([x, y]) => context.lineTo(x, y));
  };
  return {
    id: 'intervals',
    beforeDatasetsDraw(chart) {
      const { ctx: context, scales, chartArea } = chart;
      const up = (value) => scales.y.getPixelForValue(value);
      context.save();
      context.strokeStyle = themed('ink');
      context.setLineDash([4, 4]);
      context.fillStyle = themed('ink');
      plot.rules.map((rule) => scales.x.getPixelForValue(rule)).forEach((x, at) => {
        trace(context, [[x, chartArea.top], [x, chartArea.bottom]]);
        context.stroke();
        context.textAlign = x > chartArea.right - 40 ? 'right' : 'left';
        context.fillText(` ${plot.ruleLabels[at]} `, x, chartArea.bottom - 6);
      });
      context.globalAlpha = 0.18;
      eachSeries(chart, (series, drawn) => series.marks.forEach((mark, at) => {
        const next = series.marks[at + 1];
        if (plot.kind !== 'lines' || !('low' in mark) || !next || !('low' in next)) return;
        const [left, right] = [drawn[at].x, drawn[at + 1].x];
        trace(context, [[left, up(mark.low)], [left, up(mark.high)], [right, up(next.high)], [right, up(next.low)]]);
        context.fillStyle = series.borderColor;
        context.fill();
      }));
      context.restore();
    },
    afterDatasetsDraw(chart) {
      const { ctx: context, scales } = chart;
      const bars = plot.kind === 'bars';
      context.save();
      context.lineWidth = bars ? 1.5 : 1;
      eachSeries(chart, (series, drawn) => series.marks.forEach((mark, at) => {
        if (!mark || !('low' in mark)) return;
        const [low, high] = [mark.low, mark.high].map((value) => scales[bars ? 'x' : 'y'].getPixelForValue(value));
        const middle = bars ? drawn[at].y : drawn[at].x;
        const corners = [[-3, low], [3, low], [0, low], [0, high], [-3, high], [3, high]];
        trace(context, corners.map(([aside, along]) => (bars ? [along, middle + aside] : [middle + aside, along])));
        context.strokeStyle = bars ? themed('ink') : series.borderColor;
        context.stroke();
      }));
      context.fillStyle = themed('ink');
      context.textAlign = 'left';
      for (const { text, x, y } of placedLabels(chart)) context.fillText(text, x, y);
      context.restore();
    },
  };
}

// Each mark's label, above it or else below, and within the chart. One that would cover another is left to the tooltip.
function placedLabels(chart) {
  const { ctx: context, chartArea } = chart;
  const placed = [];
  chart.data.datasets.forEach((series, index) => series.marks.forEach((mark, at) => {
    if (!mark?.label || !chart.isDatasetVisible(index)) return;
    const point = chart.getDatasetMeta(index).data[at];
    const text = cut(mark.label, Math.floor(chartArea.width / 8));
    const { width } = context.measureText(text);
    const x = Math.max(chartArea.left, Math.min(point.x + 8, chartArea.right - width));
    const isFree = (y) => y > chartArea.top + 6 && placed.every((other) => Math.abs(other.y - y) > 13 || other.x > x + width || x > other.x + other.width);
    const y = [point.y - 10, point.y + 18, point.y + 32].find(isFree);
    if (y) placed.push({ text, x, y, width });
  }));
  return placed;
}

function scaleOf(axis, more) {
  return { title: { display: true, text: axis.title }, grid: { color: themed('rule'), borderColor: themed('rule') }, ...more };
}

// From zero, so that lengths are in proportion.
function valueScale(axis) {
  return scaleOf(axis, { type: 'linear', beginAtZero: true, suggestedMin: axis.least, suggestedMax: axis.most,
                         ticks: { callback: shown, maxTicksLimit: 7, maxRotation: 0 } });
}

function positionScale(plot) {
  const axis = plot.x;
  const places = [...new Set(plot.series.flatMap((series) => series.marks.map((mark) => mark.x)))].sort((a, b) => a - b);
  const atMarks = axis.levels.length > 0 || (axis.ticksAtMarks && places.length <= 16);
  const margin = 0.04 * (axis.most - axis.least) || 0.5;
  const factor = (axis.most / axis.least) ** 0.04 * 1.01;
  const [min, max] = axis.logarithmic ? [axis.least / factor, axis.most * factor] : [axis.least - margin, axis.most + margin];
  const roundOnes = () => Array.from({ length: 26 }, (_, power) => [1, 2, 5].map((first) => first * 10 ** (power - 10))).flat();
  return scaleOf(axis, {
    type: axis.logarithmic ? 'logarithmic' : 'linear', min, max,
    ticks: { callback: (x) => cut(placeOn(axis, x), 18), maxRotation: 0, autoSkipPadding: 12, includeBounds: false },
    afterBuildTicks(scale) {
      const values = atMarks ? places : axis.logarithmic ? roundOnes() : scale.ticks.map((tick) => tick.value);
      scale.ticks = values.filter((value) => value >= min && value <= max).map((value) => ({ value }));
    },
  });
}

function datasetOf(plot, series, levels) {
  const colour = themed(`colour${series.style % COLOURS}`);
  const look = { label: cut(series.name, 48), borderColor: colour, backgroundColor: colour };
  if (plot.kind === 'bars') {
    const marks = levels.map((level) => series.marks.find((mark) => mark.x === level));
    return { ...look, marks, data: marks.map((mark) => mark?.y ?? null), maxBarThickness: 22, pointStyle: 'rect' };
  }
  const round = Math.floor(series.style / COLOURS);
  const hollow = Math.floor(series.style / SHAPES.length) % 2 === 1;
  const crowded = series.marks.length > 40;
  return {
    ...look, marks: series.marks, data: series.marks.map(({ x, y }) => ({ x, y })), showLine: plot.kind === 'lines' || 'label' in series.marks[0],
    borderWidth: crowded ? 1.5 : 2, borderDash: DASHES[(series.style + round) % DASHES.length],
    pointStyle: SHAPES[series.style % SHAPES.length], pointBackgroundColor: hollow ? 'transparent' : colour,
    pointBorderWidth: hollow ? 2 : 1, pointHitRadius: 6, clip: 8,
    pointRadius: plot.kind === 'dots' ? (crowded ? 2 : 5) : (crowded ? 0 : 3.5 + 1.5 * hollow),
  };
}

function drawChart(figure) {
  const plot = JSON.parse(figure.querySelector('script').textContent);
  const bars = plot.kind === 'bars';
  const levels = [...new Set(plot.series.flatMap((series) => series.marks.map((mark) => mark.x)))].sort((a, b) => a - b);
  const named = plot.series.some((series) => series.name);
  const markOf = (item) => item.dataset.marks[item.dataIndex];
  if (bars) figure.querySelector('.canvas').style.height = `${70 + 30 * named + levels.length * (14 + 18 * plot.series.length)}px`;
  Chart.defaults.color = themed('faint');
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = new Chart(figure.querySelector('canvas'), {
    type: bars ? 'bar' : 'scatter',
    data: { labels: levels.map((x) => cut(placeOn(plot.x, x), 28)), datasets: plot.series.map((series) => datasetOf(plot, series, levels)) },
    plugins: [intervalsPlugin(plot)],
    options: {
      animation: false, maintainAspectRatio: false, indexAxis: bars ? 'y' : 'x', interaction: { mode: 'nearest', intersect: true },
      scales: bars ? { x: valueScale(plot.y), y: scaleOf(plot.x, { grid: { display: false }, ticks: { autoSkip: false } }) }
                   : { x: positionScale(plot), y: valueScale(plot.y) },
      onClick(_, [hit]) {
        const target = hit && linkTo(chart.data.datasets[hit.datasetIndex].marks[hit.index].link);
        if (target) location.href = target;
      },
      plugins: {
        legend: { display: named, position: 'bottom', labels: { usePointStyle: true, boxWidth: 8, boxHeight: 8 } },
        tooltip: { callbacks: {
          title: ([item]) => `${plot.x.title}: ${placeOn(plot.x, markOf(item).x)}`,
          label(item) {
            const mark = markOf(item);
            return `${item.dataset.label} ${shown(mark.y)}${'low' in mark ? ` [${shown(mark.low)}, ${shown(mark.high)}]` : ''}`;
          },
          footer: ([item]) => (markOf(item).note ?? '').split('; '),
        } },
      },
    },
  });
  figure.querySelector('details').ontoggle = (event) => listValues(plot, event.target);
  offerDownloads(figure, plot, chart);
}

// The same numbers for a keyboard or a screen reader.
function listValues(plot, details) {
  if (details.querySelector('table')) return;
  const row = (cell, ...texts) => element('tr', ...texts.map((text) => element(cell, text)));
  const rows = plot.series.flatMap((series) => series.marks.map((mark) => {
    const target = linkTo(mark.link);
    const value = target ? Object.assign(element('a', shown(mark.y)), { href: target }) : shown(mark.y);
    return row('td', mark.label ?? series.name, placeOn(plot.x, mark.x), value, 'low' in mark ? `${shown(mark.low)} to ${shown(mark.high)}` : '');
  }));
  const table = element('table', element('thead', row('th', 'series', plot.x.title, plot.y.title, '95% interval')), element('tbody', ...rows));
  details.append(Object.assign(element('div', table), { className: 'scroll', tabIndex: 0 }));
}

function eraseCharts(part) {
  part.querySelectorAll('canvas').forEach((canvas) => Chart.getChart(canvas)?.destroy());
}

function drawCharts(part) {
  eraseCharts(part);
  part.querySelectorAll('figure.chart').forEach(drawChart);
}
