// The entry point of static/vendor/plotly.min.js.gz, which `make vendor` builds.
// The core has scatter traces. A chart of any other type must be registered here.
const Plotly = require("plotly.js/lib/core");

Plotly.register([
  require("plotly.js/lib/bar"),
  require("plotly.js/lib/box"),
  require("plotly.js/lib/heatmap"),
  require("plotly.js/lib/scatterpolar"),
  require("plotly.js/lib/waterfall"),
]);
window.Plotly = Plotly;
