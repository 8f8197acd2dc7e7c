// The console: the host's state, and the views of its store.

import { coalesce } from "../lib/coalesce.js";
import { byId } from "../lib/dom.js";
import * as host from "../lib/host.js";
import { Notice } from "../parts/notice.js";
import { activityView } from "./activity/view.js";
import { allowancesView } from "./allowances.js";
import { showBanners } from "./banners.js";
import { Navigation } from "./navigation.js";
import { showSidebar } from "./sidebar.js";
import { showStartup } from "./startup.js";
import { workflowsView } from "./workflows/view.js";

const loading = new Notice();
const commands = new Notice();
byId("banners", HTMLElement).after(loading.element, commands.element);

const refresh = coalesce(load, (fault) => loading.show(fault));
const activity = activityView(refresh);
const navigation = new Navigation([activity, allowancesView(), workflowsView(refresh, openTask)], refresh);

/** @param {string} taskId */
function openTask(taskId) {
  navigation.show(activity);
  activity.open(taskId);
}

async function load() {
  const status = await host.status();
  const ready = status.state === "ready";
  showSidebar(status, commands);
  showBanners(status, commands);
  showStartup(status, commands);
  navigation.setReady(ready);
  if (ready) await navigation.current?.load();
  loading.clear();
}

host.onChanged(refresh).then(refresh, (fault) => loading.show(fault));
