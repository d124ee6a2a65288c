// A node-opcua server on loopback.
const ua = require("node-opcua");
let server;

const node = (uri, name) => {
  const space = server.engine.addressSpace;
  return space.findNode(`ns=${space.getNamespaceIndex(uri)};s=${name}`);
};

const commands = {
  async start({ port, folder, secure = false, sessions = 10, limit = 0, namespaces = ["urn:plant"], nodes = [], certificate, key }) {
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
      securityModes: secure ? [ua.MessageSecurityMode.Sign, ua.MessageSecurityMode.SignAndEncrypt] : [ua.MessageSecurityMode.None],
      securityPolicies: secure ? [ua.SecurityPolicy.Basic256Sha256, ua.SecurityPolicy.Aes256_Sha256_RsaPss] : [ua.SecurityPolicy.None],
      allowAnonymous: !secure,
      userManager: { isValidUser: (user, password) => user === "reader" && password === "swordfish" },
      serverCapabilities: {
        maxSessions: sessions,
        minSupportedSampleRate: 0,
        operationLimits: limit ? { maxMonitoredItemsPerCall: limit, maxNodesPerRead: limit } : {},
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
  add(name, value, stamp, uri = "urn:plant") {
    const space = server.engine.addressSpace;
    const variable = space.getNamespace(uri).addVariable({
      organizedBy: space.rootFolder.objects,
      nodeId: `s=${name}`,
      browseName: name,
      dataType: "Double",
      minimumSamplingInterval: 0,
    });
    space.installHistoricalDataNode(variable, { maxOnlineValues: 10000 });
    commands.write([[name, value, stamp]], "Good", uri);
  },
  write(changes, status = "Good", uri = "urn:plant") {
    for (const [name, value, stamp] of changes) {
      node(uri, name).setValueFromSource({ dataType: "Double", value }, ua.StatusCodes[status], new Date(stamp * 1000));
    }
  },
  async trust(role, file) {
    const manager = role === "user" ? server.userCertificateManager : server.serverCertificateManager;
    await manager.trustCertificate(ua.readCertificate ? ua.readCertificate(file) : require("node-opcua-crypto").readCertificate(file));
  },
  sessions: () => ({ open: server.engine.currentSessionCount, ever: server.engine.cumulatedSessionCount }),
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
