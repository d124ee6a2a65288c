// A Sparkplug B edge node, `town/ps1`, which is born again whenever it connects or is asked.
const sparkplug = require("sparkplug-client");
let client;

const payload = (metrics) => ({ timestamp: Date.now(), metrics: metrics.map((metric) => ({ ...metric })) });

require("./serve")({
  start: (url, own, devices) =>
    new Promise((resolve) => {
      client = sparkplug.newClient({ serverUrl: url, username: "edge", password: "", groupId: "town", edgeNode: "ps1", clientId: "ps1" });
      const birth = () => {
        client.publishNodeBirth(payload(own));
        for (const [name, metrics] of Object.entries(devices)) client.publishDeviceBirth(name, payload(metrics));
      };
      client.on("birth", () => {
        birth();
        client.subscribeTopic("settled", { qos: 0 }, () => resolve());
      });
      client.on("ncmd", ({ metrics }) => metrics.some((each) => each.name === "Node Control/Rebirth" && each.value) && birth());
    }),
  data: (metrics, options) => client.publishNodeData(payload(metrics), options),
  deviceData: (name, metrics) => client.publishDeviceData(name, payload(metrics)),
  deviceDeath: (name) => client.publishDeviceDeath(name, { timestamp: Date.now() }),
});
