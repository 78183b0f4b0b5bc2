<?php
// Has the named library, from Debian, create its table and work on it, in the database of the PG* variables.

use Symfony\Component\Messenger\Bridge\Doctrine\Transport\Connection;

$server = ['host' => getenv('PGHOST'), 'port' => getenv('PGPORT'), 'password' => getenv('PGPASSWORD')];
$later = 48 * 3600;

if ($argv[1] === 'symfony-messenger') {
    require 'Doctrine/DBAL/autoload.php';
    require 'Symfony/Component/Messenger/Bridge/Doctrine/autoload.php';
    $db = Doctrine\DBAL\DriverManager::getConnection($server + ['driver' => 'pdo_pgsql', 'user' => getenv('PGUSER'), 'dbname' => getenv('PGDATABASE')]);
    $queue = new Connection(['table_name' => 'renamed'], $db);
    $queue->setup();
    foreach ([0, 0, 0, $later] as $delay) $queue->send('{}', [], $delay * 1000);
    $queue->ack($queue->get()['id']);
    $queue->get();
} else {
    require 'Illuminate/Queue/autoload.php';
    require 'Illuminate/Database/autoload.php';
    $db = new Illuminate\Database\Capsule\Manager;
    $db->addConnection($server + ['driver' => 'pgsql', 'username' => getenv('PGUSER'), 'database' => getenv('PGDATABASE')]);
    $db->getContainer()->instance('db', $db->getDatabaseManager());
    Illuminate\Support\Facades\Facade::setFacadeApplication($db->getContainer());
    $migration = file_get_contents('Illuminate/Queue/Console/stubs/jobs.stub', true);
    eval('?>' . strtr($migration, ['{{table}}' => 'renamed', '{{tableClassName}}' => 'Jobs']));
    (new CreateJobsTable)->up();
    $queue = new Illuminate\Queue\DatabaseQueue($db->getConnection(), 'renamed');
    $queue->setContainer($db->getContainer());
    foreach ([0, 0, 0, $later] as $delay) $queue->later($delay, 'mail');
    $queue->pop()->delete();
    $queue->pop();
}
