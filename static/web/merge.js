// Merges a newly rendered page into the displayed one, so that React updates it in place and the
// map, grids, charts, focus and scroll positions are not reset.
//
// Each component carries `rendered`: its props as the server last sent them, in JSON. A prop that
// the server has not changed keeps its displayed value, which a user or a callback may have set.
(() => {
  const INPUT_PROPS = ["value", "checked"];
  const TEXT_INPUT_TYPES = ["Autocomplete", "NumberInput", "PasswordInput", "Textarea", "TextInput"];
  const FORM_KEY_PREFIX = "form-key-"; // As in app/ui/forms.py.
  const typedInputs = new WeakSet();

  addEventListener("input", ({ target }) => typedInputs.add(target));

  const { collapseChildren, isComponent } = dash_clientside.markup;
  const getId = ({ props }) => props.id && dash_component_api.stringifyId(props.id);
  const isOpenPopover = (node) => node.type === "Popover" && Boolean(node.props.opened);
  const toJson = (value) => JSON.stringify(value, (name, item) => (name === "rendered" ? undefined : item));

  // Returns the components in `tree`, parents first.
  function listComponents(tree, components = []) {
    for (const node of [tree].flat().filter(isComponent)) {
      components.push(node);
      listComponents(node.props.children, components);
    }
    return components;
  }

  const listIds = (tree) => listComponents(tree).map(getId).filter(Boolean);

  // A callback can replace the children only of a component with an id, so no others are recorded.
  function recordRenderedProps(tree) {
    for (const node of listComponents(tree)) {
      const entries = Object.entries(node.props).filter(([name]) => name !== "children" || node.props.id);
      node.rendered = Object.fromEntries(entries.map(([name, value]) => [name, JSON.stringify(value)]));
    }
  }

  // Call this once on each tree from the server, before it is displayed or merged.
  function prepareChildren(props) {
    collapseChildren(props);
    recordRenderedProps(props.children);
  }

  // A debounced input does not pass the typed text to Dash until it loses the focus.
  function isEdited(node) {
    const element = document.activeElement;
    if (typedInputs.has(element) && element.id === getId(node)) return true;
    return INPUT_PROPS.some((name) => {
      const renderedValue = JSON.parse(node.rendered?.[name] ?? "null");
      return toJson(node.props[name] || "") !== toJson(renderedValue || "");
    });
  }

  function isSameComponent(current, next) {
    if (!isComponent(current) || !isComponent(next)) return false;
    if (current.namespace !== next.namespace || current.type !== next.type) return false;
    if (getId(current) !== getId(next) || current.props.key !== next.props.key) return false;
    // A confirmation in a table row must not pass to the record that takes the row's position.
    return current.type !== "Popover" || listIds(current)[0] === listIds(next)[0];
  }

  // Returns the ids of the visible inputs with typed text, and of the controls of open popovers.
  function listIdsInUse(tree) {
    const isVisible = (id) => document.getElementById(id)?.checkVisibility();
    const ids = listComponents(tree).flatMap((node) => {
      if (isOpenPopover(node)) return listIds(node);
      const hasText = TEXT_INPUT_TYPES.includes(node.type) && document.getElementById(getId(node))?.value;
      return hasText && isEdited(node) ? [getId(node)] : [];
    });
    return ids.filter(isVisible);
  }

  class PageMerge {
    keptIds = new Set();
    unchangedPairs = [];

    constructor(resetsClosedForms) {
      this.resetsClosedForms = resetsClosedForms;
    }

    keep(tree) {
      for (const id of listIds(tree)) this.keptIds.add(id);
      return tree;
    }

    insert(tree) {
      for (const node of listComponents(tree)) {
        if (node.type === "MapContainer") dash_clientside.map.restoreViewport(node.props);
      }
      return tree;
    }

    // Returns `current` itself if nothing in it has changed, and React then skips it.
    mergeNode(current, next) {
      if (!isSameComponent(current, next)) return this.insert(next);
      if (this.mustKeep(current)) return this.keep(current);
      if (this.resetsClosedForms && current.type === "Popover" && !isOpenPopover(current)) return next;
      this.keptIds.add(getId(current));
      const changes = this.listChanges(current, next);
      const rendered = { ...next.rendered };
      if (isEdited(current)) {
        for (const name of INPUT_PROPS.filter((name) => name in changes)) {
          delete changes[name];
          rendered[name] = current.rendered?.[name];
        }
      }
      if (Object.keys(changes).length === 0) {
        this.unchangedPairs.push([current, rendered]);
        return current;
      }
      // Leaflet reads these options only when it creates a layer or the map.
      if (current.namespace === "dash_leaflet" && ("className" in changes || "maxBounds" in changes)) {
        return { ...this.insert(next), _dashprivate_remount: true }; // What `dash.remount` sets.
      }
      return { ...current, props: { ...current.props, ...changes }, rendered, _dashprivate_remount: false };
    }

    mustKeep(node) {
      if (node.type === "Store") return String(node.props.data).startsWith(FORM_KEY_PREFIX);
      return "data-atomic" in node.props && listComponents(node).some(isEdited);
    }

    listChanges(current, next) {
      const changes = {};
      for (const name of new Set([...Object.keys(current.rendered ?? {}), ...Object.keys(next.props)])) {
        const displayed = current.props[name];
        const isUnchanged = name in next.rendered && next.rendered[name] === current.rendered?.[name];
        if (name === "children") {
          const children = isUnchanged ? this.keep(displayed) : this.mergeChildren(displayed, next.props.children);
          if (children !== displayed) changes.children = children;
        } else if (!isUnchanged && toJson(displayed) !== next.rendered[name]) {
          changes[name] = next.props[name];
        }
      }
      return changes;
    }

    // Children are matched as React matches them: by id, or else by position.
    mergeChildren(current, next) {
      if (!Array.isArray(current) || !Array.isArray(next)) return this.mergeNode(current, next);
      const childrenById = new Map(current.filter(isComponent).map((child) => [getId(child), child]));
      const children = next.map((child, index) => {
        const id = isComponent(child) && getId(child);
        return this.mergeNode(id ? childrenById.get(id) : current[index], child);
      });
      const isUnchanged = children.length === current.length && children.every((child, index) => child === current[index]);
      return isUnchanged ? current : children;
    }
  }

  window.dash_clientside ??= {};
  window.dash_clientside.merge = {
    listComponents,
    listIdsInUse,

    prepareLayout: (layout) => prepareChildren({ children: layout }),

    // The argument is the parsed body of a callback's response.
    prepareResponse({ response, sideUpdate }) {
      const updates = [response, sideUpdate].flatMap((propsById) => Object.values(propsById ?? {}));
      updates.filter((props) => props?.children).forEach(prepareChildren);
    },

    // Returns the merged page, which is `current` if nothing has changed. Returns null, and changes
    // nothing, if `next` lacks a form that is in use.
    mergePage(current, next, { resetsClosedForms }) {
      next.props.id = current.props.id;
      prepareChildren({ children: next });
      const merge = new PageMerge(resetsClosedForms);
      const merged = merge.mergeNode(current, next);
      if (!listIdsInUse(current).every((id) => merge.keptIds.has(id))) return null;
      for (const [node, rendered] of merge.unchangedPairs) node.rendered = rendered;
      return merged;
    },
  };
})();
