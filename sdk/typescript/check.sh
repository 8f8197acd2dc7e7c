#!/bin/sh
# Lints, builds and packs the SDK in target/sdk/typescript, then tests that package against MELRA.
set -eu

[ -x "${1-}" ] || { echo "usage: $0 PATH_OF_MELRA" >&2; exit 2; }
melra=$(realpath "$1")
here=$(dirname "$(realpath "$0")")
root=$(realpath "$here/../..")
out=$root/target/sdk/typescript
export npm_config_audit=false npm_config_fund=false npm_config_loglevel=warn

rm -rf "$out"
mkdir -p "$out/source" "$out/user"
cd "$here"
cp -R src test ./*.json eslint.config.js README.md "$root/LICENSE" "$out/source"
cd "$out/source"
# The README's example is checked and run with the tests.
awk '/^```$/ { inside = 0 } inside; /^```js$/ { inside = 1 }' README.md >test/example.ts
npm ci --ignore-scripts
npm run build
npm run lint
npm pack --pack-destination "$out"

# The lock pins what the package pulls in; npm drops the rest of it.
cd "$out/user"
cp ../source/test/* ../source/package-lock.json .
echo '{"private": true, "type": "module"}' >package.json
npm install --ignore-scripts --prefer-offline "$out"/melra-*.tgz
ln -s ../../source/node_modules/typescript ../../source/node_modules/@types node_modules
node node_modules/typescript/bin/tsc
MELRA_PROGRAM=$melra node --test --test-reporter=spec --test-timeout=120000 ./*.test.js
