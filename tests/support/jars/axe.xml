<project>
  <!-- Never built: Maven only resolves Deque's jar from it, which holds axe-core. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>stream-rating</groupId>
  <artifactId>axe</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>com.deque.html.axe-core</groupId>
      <artifactId>playwright</artifactId>
      <version>4.10.1</version>
      <exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>
    </dependency>
  </dependencies>
</project>
