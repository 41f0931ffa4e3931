#!/bin/sh
# Replaces pages/vendor/ with the published builds of these versions. Needs npm.
set -eu
vendor=$(cd "$(dirname "$0")" && pwd)/pages/vendor
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

take() { # NAME VERSION FILE…
    name=$1 version=$2
    shift 2
    tar xzf "$(npm pack --silent "$name@$version")"
    folder=new/${name#*/}
    mkdir -p "$folder"
    (cd package && cp -R LICENSE "$@" "../$folder")
    echo "$name $version" >"$folder/VERSION"
    rm -rf package
}

take cytoscape 3.35.1 dist/cytoscape.esm.min.mjs
take cytoscape-dagre 4.0.1 dist/cytoscape-dagre.min.mjs
take yaml 2.9.1 browser/index.js browser/dist
# cytoscape-dagre has dagre built in, so its licence goes along.
tar xzOf "$(npm pack --silent @dagrejs/dagre@3)" package/LICENSE >new/cytoscape-dagre/LICENSE.dagre
rm -rf "$vendor"
mv new "$vendor"
