// The `Graph` component of app/ui/components.py.
(() => {
  const CONFIG = { displayModeBar: false };
  const PLOT_STYLE = { width: "100%", height: "100%" };

  // `time` makes a repeated event a change of the prop.
  function publishEvents(plot, getSetProps) {
    const publish = (name, data) => getSetProps()({ [name]: { ...data, time: performance.now() } });
    plot.on("plotly_click", ({ points }) => {
      publish("clickData", { points: points.map(({ x, customdata }) => ({ x, customdata })) });
    });
    plot.on("plotly_selected", (event) => publish("selectedData", { range: event?.range }));
    plot.on("plotly_relayout", (changes) => changes.autosize || publish("relayoutData", changes));
  }

  // Returns the function that stops the observation and frees the plot.
  function followSize(plot) {
    let { clientWidth: width, clientHeight: height } = plot;
    const observer = new ResizeObserver(() => {
      if (!plot.clientWidth || (plot.clientWidth === width && plot.clientHeight === height)) return;
      ({ clientWidth: width, clientHeight: height } = plot);
      Plotly.Plots.resize(plot);
    });
    observer.observe(plot);
    return () => {
      observer.disconnect();
      Plotly.purge(plot);
    };
  }

  galegrid.Graph = function Graph({ id, figure, className, style, setProps }) {
    const state = React.useRef({}).current;
    state.setProps = setProps;

    function drawFigure(plot) {
      // Plotly writes the zoom into the figure that it is given.
      const { data, layout } = structuredClone(figure);
      Plotly.react(plot, data, { ...layout, autosize: true }, CONFIG);
      if (state.destroy) return;
      publishEvents(plot, () => state.setProps);
      state.destroy = followSize(plot);
    }

    const ref = dash_clientside.components.useLibraryEffect("plotly", drawFigure, [figure]);
    React.useEffect(() => () => state.destroy?.(), []);
    return React.createElement("div", { id, className, style }, React.createElement("div", { ref, style: PLOT_STYLE }));
  };
})();
