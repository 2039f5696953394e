import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.temporal.Temporal;
import java.util.Map;
import org.neo4j.cli.AdminTool;
import org.neo4j.cli.ExecutionContext;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;
import org.neo4j.graphdb.GraphDatabaseService;

/** Load HOME DELTA: imports the export in the working folder, then applies a delta twice. Leaves JSON in HOME. */
public class Load {
    static final String SETTINGS = """
        dbms.usage_report.enabled=false
        server.bolt.enabled=false
        server.http.enabled=false
        server.https.enabled=false
        server.default_listen_address=127.0.0.1
        server.memory.pagecache.size=32m
        db.tx_log.preallocate=false
        """;
    static final String ELEMENTS = """
        MATCH (n) RETURN labels(n)[0] AS type, properties(n) AS properties, null AS ends
        UNION ALL
        MATCH (a)-[e]->(b) RETURN type(e) AS type, properties(e) AS properties, [a.node_id, b.node_id] AS ends""";

    public static void main(String[] args) throws Exception {
        Path home = Path.of(args[0]), delta = Path.of(args[1]);
        Path conf = Files.createDirectories(home.resolve("conf")).resolve("neo4j.conf");
        Files.writeString(conf, SETTINGS + "server.directories.import=" + delta.getParent());
        int status = AdminTool.execute(
            new ExecutionContext(home, conf.getParent()),
            "database", "import", "full", "@import.args", "--report-file=" + home.resolve("report"),
            "--max-off-heap-memory=200m", "neo4j");
        if (status != 0) System.exit(status);
        var service = new DatabaseManagementServiceBuilder(home).loadPropertiesFromFile(conf).build();
        try {
            var db = service.database("neo4j");
            dump(db, home.resolve("imported.json"));
            for (int n = 0; n < 2; n++) {
                for (String statement : Files.readString(delta.resolve("apply.cypher")).split(";\n")) {
                    db.executeTransactionally(statement, Map.of("folder", "file:///" + delta.getFileName()));
                }
                dump(db, home.resolve("applied" + n + ".json"));
            }
            for (String statement : Files.readString(Path.of("schema.cypher")).split(";\n")) {
                db.executeTransactionally(statement);
            }
        } finally {
            service.shutdown();
        }
    }

    static void dump(GraphDatabaseService db, Path file) throws Exception {
        var times = new SimpleModule().addSerializer(Temporal.class, ToStringSerializer.instance);
        var rows = db.executeTransactionally(ELEMENTS, Map.of(), result -> result.stream().toList());
        new ObjectMapper().registerModule(times).writeValue(file.toFile(), rows);
    }
}
