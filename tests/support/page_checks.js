// Returns a description of each layout fault on the page. See page_checks.py.
() => {
  const TOLERANCE_PX = 2;
  // The map places its own labels, and a floating layer is meant to cover the page.
  const IGNORED = ".leaflet-container, .hoverlayer, .mantine-Notifications-root, #js-plotly-tester, .ag-aria-description-container";
  const LAPTOP_WIDTH_PX = 1366;
  const MIN_GRID_HEIGHT_PX = 32 + 10 * 28; // The header and ten rows.
  const NARROW_LINE_PX = 70;
  const MAX_NARROW_LINE_COUNT = 3;
  const faults = [];
  const describe = (element) => {
    const owner = element.closest("[id]:not(.view), .chart");
    return `"${element.textContent.trim().slice(0, 40)}" in ${owner?.id || owner?.className}`;
  };

  function listTextNodes() {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) {
      const { parentElement: element, data } = walker.currentNode;
      const isVisible = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
      if (data.trim() && isVisible && !element.closest(IGNORED)) nodes.push(walker.currentNode);
    }
    return nodes;
  }

  // Returns the visible part of a line of text, and whether the user has no way to read the rest.
  function clipToAncestors(line, element) {
    // A line box is taller than its glyphs.
    const inset = 0.2 * Math.min(line.height, line.width);
    const box = { left: line.left, right: line.right, top: line.top + inset, bottom: line.bottom - inset };
    const hasTooltip = element.closest("[title], .has-tooltip");
    const canScroll = { x: false, y: false };
    let isClipped = false;
    for (let ancestor = element; ancestor !== document.body; ancestor = ancestor.parentElement) {
      const style = getComputedStyle(ancestor);
      if (style.overflow === "visible" || style.display === "contents") continue;
      const bounds = ancestor.getBoundingClientRect();
      if (bounds.width <= 1 || bounds.height <= 1) return null; // Text for screen readers only.
      for (const [axis, start, end, overflow] of [["x", "left", "right", style.overflowX], ["y", "top", "bottom", style.overflowY]]) {
        // A grid scrolls its header and its body together, by script.
        canScroll[axis] ||= ["auto", "scroll"].includes(overflow) || ancestor.matches(".ag-viewport, .ag-header-viewport");
        const isCut = box[start] < bounds[start] - TOLERANCE_PX || box[end] > bounds[end] + TOLERANCE_PX;
        const isAbbreviated = axis === "x" && style.textOverflow === "ellipsis" && hasTooltip;
        isClipped ||= isCut && !canScroll[axis] && !isAbbreviated;
        box[start] = Math.max(box[start], bounds[start]);
        box[end] = Math.min(box[end], bounds[end]);
      }
    }
    return { ...box, element, isClipped };
  }

  const boxes = listTextNodes().flatMap((node) => {
    const range = document.createRange();
    range.selectNodeContents(node);
    const lines = [...range.getClientRects()];
    const isSqueezed = lines.length > MAX_NARROW_LINE_COUNT && lines.every(({ width }) => width < NARROW_LINE_PX);
    if (isSqueezed) faults.push(`squeezed: ${describe(node.parentElement)}`);
    return lines.map((line) => clipToAncestors(line, node.parentElement)).filter(Boolean);
  });
  boxes.forEach((box, index) => {
    if (box.isClipped) faults.push(`clipped: ${describe(box.element)}`);
    for (const other of boxes.slice(index + 1)) {
      const width = Math.min(box.right, other.right) - Math.max(box.left, other.left);
      const height = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
      if (other.element !== box.element && width > TOLERANCE_PX && height > TOLERANCE_PX) {
        faults.push(`overlap: ${describe(box.element)} and ${describe(other.element)}`);
      }
    }
  });
  for (const element of document.querySelectorAll("html, .app-header, #page")) {
    const excess = element.scrollWidth - element.clientWidth;
    if (excess > TOLERANCE_PX) faults.push(`horizontal overflow: ${element.localName} by ${excess} px`);
  }
  if (innerWidth >= LAPTOP_WIDTH_PX) {
    for (const headline of document.querySelectorAll(".headline")) {
      const [first, ...others] = [...headline.querySelectorAll(".statistic")].map((item) => item.getBoundingClientRect());
      if (others.some(({ top }) => top >= first.bottom)) faults.push(`wrapped headline: ${describe(headline)}`);
    }
    for (const grid of document.querySelectorAll(".grid")) {
      const { top, bottom } = grid.getBoundingClientRect();
      const isShort = Math.min(bottom, innerHeight) - top < MIN_GRID_HEIGHT_PX - TOLERANCE_PX;
      if (grid.checkVisibility() && isShort) faults.push(`under ten rows: ${grid.id}`);
    }
  }
  return [...new Set(faults)];
}
