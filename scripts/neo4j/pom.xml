<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the jars that `server` runs: Neo4j Community, from its makers. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>sova</groupId>
  <artifactId>neo4j-for-development</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <properties>
    <neo4j.version>2026.08.1</neo4j.version>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.neo4j</groupId>
      <artifactId>neo4j</artifactId>
      <version>${neo4j.version}</version>
    </dependency>
  </dependencies>
</project>
