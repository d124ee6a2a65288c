// A node-opcua server on loopback.
const ua = require("node-opcua");
let server;

const node = (uri, name) => {
  const space = server.engine.addressSpace;
  return space.findNode(`ns=${space.getNamespaceIndex(uri)};s=${name}`);
};

const commands = {
  async start({ port, folder, secure = false, open = !secure, sessions = 10, limit = 0, capabilities = {}, namespaces = ["urn:plant"], nodes = [], certificate, key }) {
    const trust = (name) => new ua.OPCUACertificateManager({ rootFolder: `${folder}/${name}`, automaticallyAcceptUnknownCertificate: false });
    server = new ua.OPCUAServer({
      port,
      host: "127.0.0.1",
      hostname: "127.0.0.1",
      certificateFile: certificate,
      privateKeyFile: key,
      serverInfo: { applicationUri: "urn:test" },
      serverCertificateManager: trust("clients"),
      userCertificateManager: trust("users"),
      securityModes: [...(open ? [ua.MessageSecurityMode.None] : []), ...(secure ? [ua.MessageSecurityMode.Sign, ua.MessageSecurityMode.SignAndEncrypt] : [])],
      securityPolicies: [...(open ? [ua.SecurityPolicy.None] : []), ...(secure ? [ua.SecurityPolicy.Basic256Sha256, ua.SecurityPolicy.Aes256_Sha256_RsaPss] : [])],
      allowAnonymous: open,
      userManager: { isValidUser: (user, password) => user === "reader" && password === "swordfish" },
      serverCapabilities: {
        maxSessions: sessions,
        minSupportedSampleRate: 0,
        ...capabilities,
        operationLimits: limit ? { maxMonitoredItemsPerCall: limit, maxNodesPerRead: limit, maxNodesPerBrowse: limit } : {},
      },
    });
    await server.initialize();
    namespaces.forEach((uri) => server.engine.addressSpace.registerNamespace(uri));
    nodes.forEach((each) => commands.add(...each));
    await server.start();
  },
  async stop() {
    await server?.shutdown(0);
    server = undefined;
  },
  add(name, value, stamp, uri = "urn:plant", history = true, dataType = "Double") {
    const space = server.engine.addressSpace;
    const variable = space.getNamespace(uri).addVariable({
      organizedBy: space.rootFolder.objects,
      nodeId: `s=${name}`,
      browseName: name,
      dataType,
      minimumSamplingInterval: 0,
    });
    if (history) space.installHistoricalDataNode(variable, { maxOnlineValues: 10000 });
    variable.setValueFromSource({ dataType, value }, ua.StatusCodes.Good, new Date(stamp * 1000));
  },
  // Each item is [folder, name, value, the key of a standard unit]. With no unit, a plain variable.
  addStation(items) {
    const space = server.engine.addressSpace;
    const plant = space.getNamespace("urn:plant");
    const folders = {};
    for (const [folder, name, value, unit] of items) {
      folders[folder] ??= plant.addObject({ organizedBy: space.rootFolder.objects, browseName: folder });
      const place = { componentOf: folders[folder], nodeId: `s=${folder}.${name}`, browseName: name };
      const dataType = { number: "Double", boolean: "Boolean", string: "String" }[typeof value];
      const variable = unit
        ? plant.addAnalogDataItem({ ...place, dataType, engineeringUnits: ua.standardUnits[unit], engineeringUnitsRange: { low: 0, high: 1000 } })
        : plant.addVariable({ ...place, dataType });
      variable.setValueFromSource({ dataType, value });
    }
  },
  write(changes, status = "Good", uri = "urn:plant") {
    for (const [name, value, stamp] of changes) {
      node(uri, name).setValueFromSource({ dataType: "Double", value }, ua.StatusCodes[status], new Date(stamp * 1000));
    }
  },
  // Grant each item every change, whatever sampling it asks for.
  reportEveryChange() {
    ua.Subscription.prototype.adjustSamplingInterval = () => 0;
  },
  // Each row has a value for each name. Rows are written at so many a second, with the clock's stamps.
  async play(names, rows, rate) {
    const variables = names.map((name) => node("urn:plant", name));
    const types = variables.map((each) => each.getBasicDataType());
    const began = Date.now();
    for (const [number, row] of rows.entries()) {
      await new Promise((done) => setTimeout(done, began + (1000 * number) / rate - Date.now()));
      const stamp = new Date();
      variables.forEach((each, at) => each.setValueFromSource({ dataType: types[at], value: row[at] }, ua.StatusCodes.Good, stamp));
    }
  },
  async trust(role, file) {
    const manager = role === "user" ? server.userCertificateManager : server.serverCertificateManager;
    await manager.trustCertificate(ua.readCertificate ? ua.readCertificate(file) : require("node-opcua-crypto").readCertificate(file));
  },
  sessions: () => ({ open: server.engine.currentSessionCount, ever: server.engine.cumulatedSessionCount }),
  subscriptions: () => server.engine.currentSubscriptionCount,
  dropSessions() {
    for (const session of Object.values(server.engine._sessions)) {
      server.engine.closeSession(session.authenticationToken, true, "Forcing");
    }
  },
  // Whether a message is waiting to be acknowledged.
  unacknowledged: () =>
    Object.values(server.engine._sessions).some((session) =>
      session.publishEngine.subscriptions.some((each) => each.getAvailableSequenceNumbers().length > 0),
    ),
};
require("./serve")(commands);
