// The graph's look. A canvas cannot read the page's colours, so they are copied.

export function graphStyle() {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  const font = { "font-family": "system-ui, sans-serif", "font-size": 13, color: colour("text") };
  const rules = {
    node: {
      ...font,
      label: "data(text)",
      width: "data(width)",
      height: "data(height)",
      shape: "round-rectangle",
      "text-wrap": "wrap",
      "text-valign": "center",
      "line-height": 1.2,
      "background-color": colour("sunk"),
      "border-color": colour("idle"),
      "border-width": 1.5,
    },
    "node[?fan]:childless": { ghost: "yes", "ghost-offset-x": 5, "ghost-offset-y": 5, "ghost-opacity": 0.55 },
    'node[kind="queue"]': { shape: "barrel", "border-style": "dashed" },
    ":parent": { "text-valign": "top", "text-margin-y": -3, "background-opacity": 0.5, "border-style": "dashed", padding: 14 },
    'node[phase="Running"]': { "border-color": colour("accent"), "border-width": 2 },
    'node[phase="Succeeded"]': { "border-color": colour("good"), "border-width": 2 },
    'node[phase="Dropped"]': { "border-color": colour("warn"), "border-width": 2 },
    'node[phase="Failed"]': { "border-color": colour("bad"), "border-width": 3, color: colour("bad") },
    ".chosen": { "underlay-color": colour("accent"), "underlay-opacity": 0.3, "underlay-padding": 6 },
    edge: {
      ...font,
      "font-size": 11,
      color: colour("quiet"),
      label: "data(label)",
      width: 1.5,
      "curve-style": "bezier",
      "line-color": colour("idle"),
      "target-arrow-color": colour("idle"),
      "target-arrow-shape": "triangle",
      "text-background-color": colour("card"),
      "text-background-opacity": 1,
      "text-background-padding": 2,
    },
    'edge[kind="control"]': { "line-style": "dashed" },
    'edge[kind="queue"]': { "line-color": colour("accent"), "target-arrow-color": colour("accent") },
    "edge[?previous]": { "line-style": "dotted", "text-margin-x": 34 },
    "edge:loop": { label: "", "loop-direction": "-90deg", "loop-sweep": "30deg", "control-point-step-size": 60 },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}
