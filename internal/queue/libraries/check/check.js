// Has the named package create its tables and work on them, in the database of the PG* variables.
const name = process.argv[2];
const library = await import(name);
const later = new Date(Date.now() + 48 * 3600e3);

if (name.startsWith("pg-boss")) {
  const boss = new (library.PgBoss ?? library.default)({ schema: "boss", supervise: false, schedule: false });
  await boss.start();
  await boss.createQueue("mail");
  await boss.createQueue("apart", { partition: true });
  for (const options of [{}, {}, { startAfter: later }]) await boss.send("mail", {}, options);
  const [job] = await boss.fetch("mail");
  await boss.complete("mail", job.id);
  await boss.stop({ graceful: false });
} else {
  const utils = await library.makeWorkerUtils({});
  await utils.migrate();
  await utils.addJob("worked");
  await utils.addJob("mail");
  await utils.addJob("mail", {}, { runAt: later });
  await library.runOnce({ taskList: { worked() {} } });
  await utils.release();
}
