#!/bin/sh
# Renders every bitmap from its SVG. Needs rsvg-convert and ImageMagick.
set -eu
cd "$(dirname "$0")"

render() { rsvg-convert --width "$2" --height "$2" --output "$3" "$1"; }

render icon.svg 512 icon.png
render icon.svg 128 128x128.png
render icon.svg 32 32x32.png
for state in idle waiting paused unhinged; do
  render "tray-$state.svg" 64 "tray-$state.png"
done
# Tauri takes the first entry as the window's icon.
convert icon.png -define icon:auto-resize=32,16,24,48,64,256 icon.ico
