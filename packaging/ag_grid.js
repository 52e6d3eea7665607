// The entry point of static/vendor/ag-grid.min.js.gz, which `make vendor` builds.
// A grid option or API method of any other module has no effect until that module is registered here.
import {
  CellStyleModule,
  InfiniteRowModelModule,
  ModuleRegistry,
  RowSelectionModule,
  TooltipModule,
  createGrid,
} from "ag-grid-community";

ModuleRegistry.registerModules([CellStyleModule, InfiniteRowModelModule, RowSelectionModule, TooltipModule]);
window.agGrid = { createGrid };
