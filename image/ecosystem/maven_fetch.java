import java.io.*;
import java.nio.file.Files;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.*;
import org.apache.maven.RepositoryUtils;
import org.apache.maven.model.*;
import org.apache.maven.model.building.*;
import org.apache.maven.plugin.internal.PluginDependenciesResolver;
import org.apache.maven.project.*;
import org.apache.maven.repository.internal.*;
import org.codehaus.plexus.*;
import org.codehaus.plexus.util.xml.*;
import org.eclipse.aether.*;
import org.eclipse.aether.artifact.*;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.impl.RemoteRepositoryManager;
import org.eclipse.aether.repository.*;
import org.eclipse.aether.resolution.*;
import org.eclipse.aether.transfer.*;
import org.eclipse.aether.util.repository.*;

/**
 * Downloads what `mvn verify` needs, and loads none of it. Written for Java 8 and Maven 3.9.
 * Arguments: the project's folder, the local repository, the registry's URL, a PEM bundle.
 */
public final class MavenFetch implements WorkspaceReader {
  private final PlexusContainer maven = new DefaultPlexusContainer(
      new DefaultContainerConfiguration().setClassPathScanning(PlexusConstants.SCANNING_INDEX).setAutoWiring(true));
  private final RepositorySystem system = maven.lookup(RepositorySystem.class);
  private final DefaultRepositorySystemSession session = MavenRepositorySystemUtils.newSession();
  private final Map<String, File> modules = new HashMap<>();
  private final Set<String> fetchedPlugins = new HashSet<>();
  private final Properties defined = new Properties();
  private final RemoteRepository central;
  /** An image is kept, so it may lack a plugin that the registry does not have, but not one that it failed to send. */
  private volatile Exception outage;

  public static void main(String[] args) {
    try {
      trust(new File(args[3]));
      new MavenFetch(args[1], args[2]).fetch(new File(args[0]));
      System.exit(0);
    } catch (Exception failure) {
      System.err.println(failure.getMessage());
      System.exit(1);
    }
  }

  private MavenFetch(String local, String registry) throws Exception {
    central = new RemoteRepository.Builder("central", "default", registry).build();
    session.setLocalRepositoryManager(system.newLocalRepositoryManager(session, new LocalRepository(new File(local), "simple")));
    session.setMirrorSelector(new DefaultMirrorSelector().add("central", registry, "default", false, false, "central", null));
    session.setSystemProperties(System.getProperties()).setWorkspaceReader(this).setCache(new DefaultRepositoryCache());
    // A file's name is made of its coordinates, and a pom can put ".." in those.
    session.setTransferListener(new AbstractTransferListener() {
      @Override public void transferInitiated(TransferEvent event) throws TransferCancelledException {
        File target = event.getResource().getFile();
        if (target != null && !target.toPath().normalize().startsWith(local)) throw new TransferCancelledException(target + " is outside the local repository");
      }

      @Override public void transferFailed(TransferEvent event) {
        Exception why = event.getException();
        boolean absent = why instanceof ArtifactNotFoundException || why instanceof MetadataNotFoundException;
        if (!absent && event.getResource().getRepositoryUrl().startsWith(registry)) outage = why;
      }
    });
  }

  private static void trust(File bundle) throws Exception {
    if (!bundle.isFile()) return;
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    try (InputStream in = new FileInputStream(bundle); OutputStream out = new FileOutputStream("trust.jks")) {
      for (Certificate one : CertificateFactory.getInstance("X.509").generateCertificates(in)) store.setCertificateEntry("ca" + store.size(), one);
      store.store(out, "public".toCharArray());
    }
    System.setProperty("javax.net.ssl.trustStore", "trust.jks");
  }

  private void fetch(File root) throws Exception {
    File config = new File(root, ".mvn/maven.config");
    for (String word : config.isFile() ? new String(Files.readAllBytes(config.toPath()), "UTF-8").split("\\s+") : new String[0]) {
      // These fill in ${revision} and its like in poms. They never reach the resolver or the JVM.
      if (word.matches("-D[^=]+=.*")) defined.setProperty(word.substring(2, word.indexOf('=')), word.substring(word.indexOf('=') + 1));
    }
    // Every module is known before any is resolved, as one may import another.
    Map<File, ModelBuildingResult> reactor = new LinkedHashMap<>();
    discover(new File(root, "pom.xml"), reactor);
    for (File pom : reactor.keySet()) fetch(build(pom, false).getEffectiveModel());
    File extensions = new File(root, ".mvn/extensions.xml");
    if (extensions.isFile()) fetchNamed(Xpp3DomBuilder.build(new FileInputStream(extensions), "UTF-8"), Arrays.asList(central));
    if (outage != null) throw outage;
  }

  private void discover(File pom, Map<File, ModelBuildingResult> reactor) throws Exception {
    if (reactor.containsKey(pom)) return;
    reactor.put(pom, build(pom, true));
    Model model = reactor.get(pom).getEffectiveModel();
    modules.put(model.getGroupId() + ":" + model.getArtifactId() + ":" + model.getVersion(), pom);
    for (String module : model.getModules()) {
      File next = new File(pom.getParentFile(), module).getCanonicalFile();
      discover(next.isDirectory() ? new File(next, "pom.xml") : next, reactor);
    }
  }

  private ModelBuildingResult build(File pom, boolean outline) throws Exception {
    ModelBuildingRequest request = new DefaultModelBuildingRequest().setPomFile(pom).setProcessPlugins(true).setTwoPhaseBuilding(outline)
        .setValidationLevel(ModelBuildingRequest.VALIDATION_LEVEL_MINIMAL).setSystemProperties(System.getProperties()).setUserProperties(defined)
        .setModelResolver(new ProjectModelResolver(session, null, system, maven.lookup(RemoteRepositoryManager.class),
            Arrays.asList(central), ProjectBuildingRequest.RepositoryMerging.REQUEST_DOMINANT, null));
    try {
      return maven.lookup(ModelBuilder.class).build(request);
    } catch (ModelBuildingException failure) {
      // A packaging such as "bundle" is known only to an extension, and changes no dependency.
      for (ModelProblem problem : failure.getProblems()) {
        if (problem.getSeverity() != ModelProblem.Severity.WARNING && !problem.getMessage().startsWith("Unknown packaging")) throw failure;
      }
      Model model = failure.getResult().getEffectiveModel();
      model.setPackaging("jar");
      maven.lookup(org.apache.maven.model.plugin.LifecycleBindingsInjector.class).injectLifecycleBindings(model, request, ignored -> {});
      return failure.getResult();
    }
  }

  private void fetch(Model model) throws Exception {
    CollectRequest request = new CollectRequest().setRepositories(repositories(model.getRepositories()));
    for (Dependency one : model.getDependencies()) request.addDependency(RepositoryUtils.toDependency(one, session.getArtifactTypeRegistry()));
    if (model.getDependencyManagement() != null) {
      for (Dependency one : model.getDependencyManagement().getDependencies()) {
        request.addManagedDependency(RepositoryUtils.toDependency(one, session.getArtifactTypeRegistry()));
      }
    }
    Map<String, String> versions = new HashMap<>();
    DependencyRequest resolve = new DependencyRequest(request, (node, parents) -> node.getDependency() == null || !"system".equals(node.getDependency().getScope()));
    for (ArtifactResult result : system.resolveDependencies(session, resolve).getArtifactResults()) {
      versions.put(result.getArtifact().getArtifactId(), result.getArtifact().getVersion());
    }
    List<RemoteRepository> repositories = repositories(model.getPluginRepositories());
    for (Extension one : model.getBuild().getExtensions()) fetchPlugin(plugin(one.getGroupId(), one.getArtifactId(), one.getVersion()), repositories);
    for (Plugin plugin : model.getBuild().getPlugins()) {
      if (plugin.getArtifactId().matches("maven-(site|deploy)-plugin")) continue;
      fetchPlugin(plugin, repositories);
      fetchNamed((Xpp3Dom) plugin.getConfiguration(), repositories);
      for (PluginExecution execution : plugin.getExecutions()) fetchNamed((Xpp3Dom) execution.getConfiguration(), repositories);
      if (plugin.getArtifactId().matches("maven-(surefire|failsafe)-plugin")) fetchTestRunners(plugin.getVersion(), versions, repositories);
    }
  }

  /** Surefire chooses these only when tests run, by the libraries that it finds. */
  private void fetchTestRunners(String surefire, Map<String, String> versions, List<RemoteRepository> repositories) {
    List<String> providers = new ArrayList<>(Arrays.asList("junit3"));
    if (versions.containsKey("junit")) providers.addAll(Arrays.asList("junit4", "junit47"));
    if (versions.containsKey("testng")) providers.add("testng");
    String platform = versions.get("junit-platform-commons"), jupiter = versions.get("junit-jupiter-api");
    if (platform != null) {
      providers.add("junit-platform");
      fetchPlugin(plugin("org.junit.platform", "junit-platform-launcher", platform), repositories);
    }
    if (jupiter != null) fetchPlugin(plugin("org.junit.jupiter", "junit-jupiter-engine", jupiter), repositories);
    for (String provider : providers) fetchPlugin(plugin("org.apache.maven.surefire", "surefire-" + provider, surefire), repositories);
    fetchPlugin(plugin("org.apache.maven.surefire", "surefire-booter", surefire), repositories);
  }

  /** Fetches every artifact that configuration names, such as an annotation processor. */
  private void fetchNamed(Xpp3Dom node, List<RemoteRepository> repositories) {
    if (node == null) return;
    Xpp3Dom group = node.getChild("groupId"), artifact = node.getChild("artifactId"), version = node.getChild("version");
    if (group != null && artifact != null && version != null) fetchPlugin(plugin(group.getValue(), artifact.getValue(), version.getValue()), repositories);
    for (Xpp3Dom child : node.getChildren()) fetchNamed(child, repositories);
  }

  /** A build uses only some of its plugins, so one that is not to be had is reported and passed over. */
  private void fetchPlugin(Plugin plugin, List<RemoteRepository> repositories) {
    if (plugin.getVersion() == null) plugin.setVersion("RELEASE");
    if (!fetchedPlugins.add(plugin.getId() + plugin.getDependencies())) return;
    try {
      PluginDependenciesResolver resolver = maven.lookup(PluginDependenciesResolver.class);
      resolver.resolve(plugin, resolver.resolve(plugin, repositories, session), null, repositories, session);
    } catch (Exception failure) {
      System.out.println(plugin.getId());
      System.err.println(failure.getMessage());
    }
  }

  private static Plugin plugin(String group, String artifact, String version) {
    Plugin plugin = new Plugin();
    plugin.setGroupId(group);
    plugin.setArtifactId(artifact);
    plugin.setVersion(version);
    return plugin;
  }

  private List<RemoteRepository> repositories(List<Repository> declared) {
    List<RemoteRepository> all = new ArrayList<>(Arrays.asList(central));
    for (Repository one : declared) {
      if (!one.getId().equals("central")) all.add(ArtifactDescriptorUtils.toRemoteRepository(one));
    }
    return all;
  }

  // A module's pom stands for every artifact of it, so that none is looked for in the registry.
  @Override public File findArtifact(Artifact one) {
    return modules.get(one.getGroupId() + ":" + one.getArtifactId() + ":" + one.getBaseVersion());
  }

  @Override public List<String> findVersions(Artifact one) {
    return findArtifact(one) == null ? Collections.emptyList() : Arrays.asList(one.getVersion());
  }

  @Override public WorkspaceRepository getRepository() {
    return REACTOR;
  }

  private static final WorkspaceRepository REACTOR = new WorkspaceRepository("reactor");
}
