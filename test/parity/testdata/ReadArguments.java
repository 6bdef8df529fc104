import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.SparkException;
import org.apache.spark.deploy.SparkSubmit;
import org.apache.spark.deploy.SparkSubmitArguments;
import scala.Option;
import scala.Tuple2;
import scala.collection.JavaConverters;

/**
 * Takes command lines through the stages of bin/spark-submit, up to the call of the Kubernetes client, in one JVM.
 * The first argument is a JSON object of command lines by name, and the second the file for what Spark read from each.
 */
public class ReadArguments {
  public static void main(String[] files) throws Exception {
    ObjectMapper json = new ObjectMapper();
    Map<String, Object> results = new TreeMap<>();
    for (var cases = json.readTree(new File(files[0])).fields(); cases.hasNext(); ) {
      var next = cases.next();
      try {
        results.put(next.getKey(), read(next.getValue()));
      } catch (SparkException | IllegalArgumentException refusal) {
        results.put(next.getKey(), Map.of("refusal", refusal.getMessage()));
      }
    }
    json.writeValue(new File(files[1]), results);
  }

  static Map<String, Object> read(JsonNode commandLine) throws Exception {
    List<String> args = new ArrayList<>();
    commandLine.get("args").forEach(arg -> args.add(arg.asText()));
    scala.collection.immutable.Map<String, String> env = scala.collection.immutable.Map$.MODULE$.empty();
    for (var variables = commandLine.path("env").fields(); variables.hasNext(); ) {
      var variable = variables.next();
      env = env.$plus(new Tuple2<>(variable.getKey(), variable.getValue().asText()));
    }
    var parsed = new SparkSubmitArguments(JavaConverters.asScalaBuffer(launch(args)).toList(), env);
    var prepared = new SparkSubmit().prepareSubmitEnvironment(parsed, Option.empty());
    Map<String, String> properties = new TreeMap<>();
    for (var property : prepared._3().getAll()) {
      properties.put(property._1(), property._2());
    }
    return Map.of("clientArgs", JavaConverters.seqAsJavaList(prepared._1()), "properties", properties);
  }

  /** The script's first stage rewrites the command line. Its class is not public. */
  @SuppressWarnings("unchecked")
  static List<String> launch(List<String> args) throws Exception {
    var type = Class.forName("org.apache.spark.launcher.SparkSubmitCommandBuilder");
    var constructor = type.getDeclaredConstructor(List.class);
    var build = type.getDeclaredMethod("buildSparkSubmitArgs");
    constructor.setAccessible(true);
    build.setAccessible(true);
    try {
      return (List<String>) build.invoke(constructor.newInstance(args));
    } catch (InvocationTargetException wrapped) {
      throw (Exception) wrapped.getCause();
    }
  }
}
