// A graphical login of the benchmark's own.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { waitUntil } from "./measure.js";

/**
 * Gives the world an X server, a window manager, a tray, and a bus that starts no service by itself.
 * @param {import("./world.js").World} world
 */
export async function logIn(world) {
  const [runtime, settings] = [join(world.root, "run"), join(world.root, "bus.conf")];
  mkdirSync(runtime, { mode: 0o700 });
  const address = world.env.DBUS_SESSION_BUS_ADDRESS;
  writeFileSync(
    settings,
    `<busconfig><type>session</type><listen>${address}</listen><policy context="default">
    <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`,
  );
  const screen = await world.start(
    "Xvfb",
    ..."-displayfd 1 -screen 0 1280x800x24 -nolisten tcp -noreset".split(" "),
  );
  Object.assign(world.env, { DISPLAY: `:${await screen.next()}`, XDG_RUNTIME_DIR: runtime });
  delete world.env.MELRA_HEADLESS;
  await (await world.start("dbus-daemon", "--print-address", `--config-file=${settings}`)).next();

  await world.start("openbox");
  await waitUntil("the window manager", () => world.attempt("xdotool", "get_num_desktops"));
  await world.start("trayer", ..."--edge top --align left --widthtype pixel --width 60".split(" "));
  await waitUntil("the tray", () => findWindow(world, "panel"));
  await world.start("/usr/libexec/at-spi-bus-launcher", "--launch-immediately");
  const services = () => world.attempt("busctl", `--address=${address}`, "list");
  await waitUntil("the accessibility bus", async () => (await services())?.includes("org.a11y.Bus"));
}

/**
 * The id of the visible window with this title, if there is one.
 * @type {(world: import("./world.js").World, title: string) => Promise<string | undefined>}
 */
export async function findWindow(world, title) {
  return (await world.attempt("xdotool", "search", "--onlyvisible", "--name", `^${title}$`))?.split("\n")[0];
}
