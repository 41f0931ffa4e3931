<!-- The jars of a Kafka broker, for the test cluster's image and for tests on loopback. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>skerry</groupId>
  <artifactId>test-kafka</artifactId>
  <version>0</version>
  <properties><kafka.version>4.1.2</kafka.version></properties>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>${kafka.version}</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-slf4j-impl</artifactId><version>2.25.3</version></dependency>
  </dependencies>
</project>
