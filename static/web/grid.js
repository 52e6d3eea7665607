// The `Grid` component of app/ui/components.py.
(() => {
  const GRID_OPTIONS = {
    rowModelType: "infinite",
    getRowId: ({ data }) => data.row,
    maxBlocksInCache: 4, // A refresh of the page requests each cached block again.
    maxConcurrentDatasourceRequests: 1, // A response does not say which request it answers.
    rowHeight: 28,
    headerHeight: 32,
    rowSelection: { mode: "singleRow", checkboxes: false, enableClickSelection: true },
    animateRows: false,
    suppressMovableColumns: true,
    suppressColumnMoveAnimation: true,
    suppressOverlays: ["loading", "noRows", "noMatchingRows"],
  };
  const startedStates = new Set();

  const describeSort = (sortModel) => sortModel.map(({ colId, sort }) => `${colId} ${sort}`).join();

  // `severityClasses` maps a value of the row's `severityField` to the cell's CSS class.
  function toColumnDefinition({ severityField, severityClasses, ...definition }) {
    if (!severityField) return definition;
    const cellClassRules = { "severity-mark": ({ data }) => Boolean(data?.[severityField]) };
    for (const [level, className] of Object.entries(severityClasses)) {
      cellClassRules[className] = ({ data }) => data?.[severityField] === level;
    }
    return { ...definition, cellClassRules };
  }

  // `time` makes a repeated event a change of the prop.
  function createGrid(element, state) {
    const { columns, blockRowCount, firstBlock } = state.props;
    const initialSortModel = columns
      .filter(({ initialSort }) => initialSort)
      .map(({ field, initialSort }) => ({ colId: field, sort: initialSort }));
    state.renderedBlock = firstBlock;

    function getRows(request) {
      const { startRow, endRow, sortModel } = request;
      const block = state.renderedBlock;
      if (block && startRow === 0 && describeSort(sortModel) === describeSort(initialSortModel)) {
        state.renderedBlock = null;
        request.successCallback(block.rowData, block.rowCount);
      } else {
        state.pendingRequest = request;
        state.props.setProps({ request: { startRow, endRow, sortModel, time: performance.now() } });
      }
    }

    function onSelectionChanged({ selectedNodes, source }) {
      if (!selectedNodes?.length || source === "rowDataChanged") return;
      state.props.setProps({ selection: { row: selectedNodes[0].id, time: performance.now() } });
    }

    state.api = agGrid.createGrid(element, {
      ...GRID_OPTIONS,
      columnDefs: columns.map(toColumnDefinition),
      cacheBlockSize: blockRowCount,
      datasource: { getRows },
      onSelectionChanged,
    });
    startedStates.add(state);
    return () => {
      startedStates.delete(state);
      state.pendingRequest = null;
      state.api.destroy();
    };
  }

  function takePendingRequest(state) {
    const request = state.pendingRequest;
    state.pendingRequest = null;
    return request;
  }

  galegrid.Grid = function Grid(props) {
    const { id, columns, response } = props;
    const state = React.useRef({}).current;
    state.props = props;
    const start = (element) => createGrid(element, state);
    const ref = dash_clientside.components.useLibraryEffect("ag-grid", start, [JSON.stringify(columns)]);
    React.useEffect(() => {
      if (response) takePendingRequest(state)?.successCallback(response.rowData, response.rowCount);
    }, [response]);
    return React.createElement("div", { id, ref, className: "grid" });
  };

  window.dash_clientside.grid = {
    listApis: () => [...startedStates].map(({ api }) => api),

    // Reloads the rows of those grids of `apis` that still exist. Each keeps its sort order, scroll
    // position and selection, and takes its first block from the rendered `view` if that has it.
    reloadRows(apis, view) {
      const components = dash_clientside.merge.listComponents(view);
      for (const state of [...startedStates].filter(({ api }) => apis.includes(api))) {
        state.renderedBlock = components.find(({ props }) => props.id === state.props.id)?.props.firstBlock;
        // A request that failed on the server never completes, and would block all later ones.
        takePendingRequest(state)?.failCallback();
        state.api.refreshInfiniteCache();
      }
    },
  };
})();
