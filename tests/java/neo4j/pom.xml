<!-- The jars with which the tests load an export into Neo4j. Nothing is built. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fincrime-graph</groupId>
  <artifactId>neo4j-for-tests</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>5.26.0</version>
    </dependency>
  </dependencies>
</project>
