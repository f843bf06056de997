// The theme, local times, live updates, and moving between the pages of a report.

const root = document.documentElement;
const darkSystem = matchMedia('(prefers-color-scheme: dark)');
const visiblePage = () => document.querySelector('.page:not([hidden]), main:not(.report)');

// A mail program's viewer may have no storage.
function storedTheme(chosen) {
  try {
    if (chosen) localStorage.setItem('nightbench-theme', chosen);
    return localStorage.getItem('nightbench-theme');
  } catch {
    return chosen;
  }
}

function applyTheme(chosen) {
  root.dataset.theme = storedTheme(chosen) ?? (darkSystem.matches ? 'dark' : 'light');
  const button = document.querySelector('.theme');
  if (!button) return;
  button.hidden = false;
  button.textContent = root.dataset.theme === 'dark' ? 'Light theme' : 'Dark theme';
  if (visiblePage()) drawCharts(visiblePage());
}

function showLocalTimes(part) {
  const clock = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
  const whole = new Intl.DateTimeFormat(undefined, { year: 'numeric', month: 'short', day: 'numeric', ...clock });
  for (const time of part.querySelectorAll('time')) {
    time.textContent = whole.format(new Date(time.dateTime));
    time.title = time.dateTime;
  }
  for (const tick of part.querySelectorAll('[data-time]')) {
    const second = tick.textContent.length > 5 ? '2-digit' : undefined;
    tick.textContent = new Date(tick.dataset.time).toLocaleTimeString(undefined, { ...clock, second });
  }
}

// Keeps the reader's focus, open lists and place on the page.
function replacePart(part, fresh) {
  const stops = () => [...part.querySelectorAll('a[href], summary, button')];
  const focused = stops().indexOf(document.activeElement);
  const opened = [...part.querySelectorAll('details')].map((details) => details.open);
  part.style.minHeight = `${part.offsetHeight}px`;
  eraseCharts(part);
  part.replaceChildren(...fresh.childNodes);
  showLocalTimes(part);
  drawCharts(part);
  part.querySelectorAll('details').forEach((details, index) => { details.open = Boolean(opened[index]); });
  part.style.minHeight = '';
  stops()[focused]?.focus({ preventScroll: true });
}

// It waits twenty times as long as an answer took, so that a page left open takes little from its machine.
async function keepUpToDate(parts) {
  const known = parts.map((part) => part.innerHTML);
  const stale = document.querySelector('.stale');
  for (let pause = 2000, changing = true; changing;) {
    await new Promise((resolve) => { setTimeout(resolve, pause); });
    if (document.hidden || !getSelection().isCollapsed) continue;
    const start = performance.now();
    try {
      const response = await fetch(location.href);
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), 'text/html');
      pause = Math.min(Math.max(2000, 20 * (performance.now() - start)), 60000);
      page.querySelectorAll('.live').forEach((fresh, index) => {
        if (known[index] === fresh.innerHTML) return;
        known[index] = fresh.innerHTML;
        replacePart(parts[index], fresh);
      });
      document.title = page.title;
      changing = page.querySelector('main.changing') !== null;
      stale.textContent = '';
    } catch {
      stale.textContent ||= `The dashboard has not answered since ${new Date().toLocaleTimeString()}. This page may be out of date.`;
    }
  }
}

function showReportPage() {
  const pages = [...document.querySelectorAll('.page')];
  const wanted = pages.find((page) => `#${page.id}` === location.hash) ?? pages[0];
  for (const page of pages) {
    if (!page.hidden) eraseCharts(page);
    page.hidden = page !== wanted;
  }
  for (const tab of document.querySelectorAll('header nav a')) {
    if (tab.hash === `#${wanted.dataset.tab}`) tab.setAttribute('aria-current', 'page');
    else tab.removeAttribute('aria-current');
  }
  document.title = `${wanted.dataset.title} · nightbench`;
  drawCharts(wanted);
  scrollTo(0, 0);
}

applyTheme();
darkSystem.addEventListener('change', () => applyTheme());
addEventListener('DOMContentLoaded', () => {
  const content = document.getElementById('content');
  if (content.matches('.changing')) keepUpToDate([...content.querySelectorAll('.live')]);
  if (content.matches('.report')) {
    showReportPage();
    addEventListener('hashchange', () => {
      showReportPage();
      content.focus({ preventScroll: true });
    });
  }
  showLocalTimes(document);
  applyTheme();
  document.querySelector('.theme').onclick = () => applyTheme(root.dataset.theme === 'dark' ? 'light' : 'dark');
  document.querySelector('.skip').onclick = (event) => {
    event.preventDefault();
    content.focus();
  };
});
