// Dash wraps each component in three others, and runs its selectors at every change of any prop. No
// callback can refer to a tree of HTML components without ids, so one `Markup` component renders it.
(() => {
  const isComponent = (value) => Boolean(value?.namespace && value.props);

  function toElement(node) {
    if (!isComponent(node)) return node;
    const { children, ...attributes } = node.props;
    return React.createElement(node.type.toLowerCase(), attributes, ...[children ?? []].flat().map(toElement));
  }

  const toMarkup = (node) => ({ namespace: "galegrid", type: "Markup", props: { node } });

  // Returns whether `node` is static. If it is not, replaces its static descendants.
  function collapseDescendants(node) {
    if (!isComponent(node)) return true;
    const { id, key, children } = node.props;
    const childList = [children].flat();
    const staticFlags = childList.map(collapseDescendants);
    const isPlainHtml = node.namespace === "dash_html_components" && !id && !key;
    if (isPlainHtml && staticFlags.every(Boolean)) return true;
    const collapsed = childList.map((child, index) => (staticFlags[index] && isComponent(child) ? toMarkup(child) : child));
    if (children) node.props.children = Array.isArray(children) ? collapsed : collapsed[0];
    return false;
  }

  galegrid.Markup = ({ node }) => toElement(node);
  dash_clientside.markup = {
    isComponent,
    // Modifies `props.children`, which may be one component or a list.
    collapseChildren: (props) => collapseDescendants({ namespace: "galegrid", props }),
  };
})();
