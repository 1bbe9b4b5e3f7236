"use strict";
// Draws each .chart from its ECharts options, again whenever its width or the colour scheme changes. A chart waits
// until it is nearly in view, so that a long page can be read at once.
(() => {
  const page = getComputedStyle(document.body);
  const colour = (name) => page.getPropertyValue("--" + name).trim();

  // The options name colours by the style sheet's variables.
  const parse = (text) =>
    JSON.parse(text, (key, value) => (/^(color|borderColor)$/.test(key) && typeof value === "string" ? colour(value) || value : value));

  // A tooltip is a node with text in it, never markup.
  function tooltip(point) {
    const node = document.createElement("div");
    node.className = "tip";
    node.textContent = point.name;
    return node;
  }

  function style(option, width) {
    option.textStyle = { fontFamily: page.fontFamily, color: colour("muted") };
    option.tooltip = {
      confine: true, formatter: tooltip,
      backgroundColor: colour("card"), borderColor: colour("rule"), textStyle: { color: colour("ink"), fontSize: 13 },
    };
    for (const axis of [...option.xAxis, ...option.yAxis]) {
      axis.axisLabel = { color: colour("muted"), hideOverlap: true, ...axis.axisLabel };
      axis.axisLine = { show: false };
      axis.axisTick = { show: false };
      axis.splitLine = { lineStyle: { color: colour("grid") }, ...axis.splitLine };
      axis.splitNumber = width < 420 ? 4 : 5;
      if (axis.scale) {
        axis.boundaryGap = ["4%", "4%"];
        axis.min = ({ min, max }) => (min < 0.1 * max ? 0 : null); // that gap must not reach below zero
      }
    }
    // A line would otherwise lie over its points, and take their tooltips.
    for (const series of option.series) Object.assign(series, series.type === "line" ? { silent: true, z: 2 } : { z: series.type === "bar" ? 3 : 4 });
    // A row's label goes above it, which leaves a phone's whole width to the data.
    const rows = option.yAxis[0];
    if (rows.type === "category") {
      rows.z = 10;
      if (width < 420) option.grid[0].top = 24; // for a label of two lines
      rows.axisLabel = {
        inside: true, interval: 0, margin: 0, verticalAlign: "bottom", padding: [0, 0, 22, 0],
        color: colour("ink"), textBorderColor: colour("card"), textBorderWidth: 6, fontSize: 13, lineHeight: 14, width: width - 30, overflow: "break",
      };
    }
    return option;
  }

  // A point's third value is an address. A real link lies over it, which a keyboard reaches and a reader can copy.
  function links(chart, option) {
    const layer = document.createElement("div");
    option.series.forEach((series, seriesIndex) => {
      (series.data || []).forEach(({ name, value }, dataIndex) => {
        if (typeof value?.[2] !== "string") return;
        const link = layer.appendChild(document.createElement("a"));
        const [x, y] = chart.convertToPixel({ seriesIndex }, value.slice(0, 2));
        link.className = "point";
        link.href = value[2];
        link.ariaLabel = name;
        link.style.cssText = `left: ${x}px; top: ${y}px; --size: ${series.symbolSize + 1}px`;
        link.onmouseenter = link.onfocus = () => chart.dispatchAction({ type: "showTip", seriesIndex, dataIndex });
        link.onmouseleave = link.onblur = () => chart.dispatchAction({ type: "hideTip" });
      });
    });
    return layer;
  }

  function start(node) {
    const chart = echarts.init(node, null, { renderer: "svg" });
    const draw = () => {
      const option = style(parse(node.dataset.option), node.clientWidth);
      chart.resize();
      chart.setOption(option, true);
      node.nextSibling?.remove();
      node.after(links(chart, option));
    };
    draw();
    new ResizeObserver(() => node.clientWidth !== chart.getWidth() && draw()).observe(node);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  }

  const waiting = new Set(document.querySelectorAll(".chart"));
  const reveal = (node) => waiting.delete(node) && start(node);
  const watcher = new IntersectionObserver((seen) => seen.forEach((one) => one.isIntersecting && reveal(one.target)), { rootMargin: "600px" });
  waiting.forEach((node) => watcher.observe(node));
  // An ordinary page has few charts, and a picture of the whole of it should show them all.
  [...waiting].slice(0, 24).forEach((node, i) => setTimeout(reveal, 20 * i, node));
  addEventListener("beforeprint", () => waiting.forEach(reveal));

  // Not every browser unfolds what an address leads into.
  function unfold() {
    const target = document.getElementById(location.hash.slice(1));
    if (!target?.closest("details:not([open])")) return;
    target.closest("details").open = true;
    target.scrollIntoView();
  }
  addEventListener("hashchange", unfold);
  unfold();
})();
