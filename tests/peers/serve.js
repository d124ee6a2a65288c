// Runs one command for each line of JSON on standard input, and answers each with a line that starts with "=".
module.exports = async (commands) => {
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const [name, ...args] = JSON.parse(line);
    let answer;
    try {
      answer = { result: (await commands[name](...args)) ?? null };
    } catch (error) {
      answer = { error: error.stack };
    }
    console.log("\n=" + JSON.stringify(answer));
  }
  process.exit(0);
};
